"""Convolution from Python, on the command's own solvers. docs/python.md is its manual."""

from mdriver.api.conv.descriptor import Convolution
from mdriver.api.conv.handle import Handle
from mdriver.api.conv.tensors import TensorSpec

__all__ = ["Convolution", "Handle", "TensorSpec"]
