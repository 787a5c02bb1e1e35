"""What is fused behind a convolution: act(bn(v + b)), less the stages that are left out."""

import enum
from dataclasses import dataclass, field

from mdriver.core.tensor import FP32, Role, Tensor
from mdriver.ops.lib.activation import Activation

EPSILON = 1e-6
NORM_TENSORS = ("scale", "bias", "est_mean", "est_var")  # as bnorm names them


class Norm(enum.Enum):
    """What shares one set of batch norm's parameters."""

    NONE = enum.auto()
    BY_CHANNEL = enum.auto()
    BY_FEATURE = enum.auto()  # a channel at one pixel


@dataclass(frozen=True)
class Epilogue:
    biased: bool = False
    norm: Norm = Norm.NONE
    activation: Activation = field(default_factory=Activation)

    @property
    def normalises(self) -> bool:
        return self.norm is not Norm.NONE

    def __bool__(self) -> bool:
        return self.biased or self.normalises or bool(self.activation)

    def tensors(self, y: Tensor) -> tuple[Tensor, ...]:
        """Each is laid out like one image of y, or like one of its pixels."""
        _, channels, *plane = y.shape
        pixel = [1] * len(plane)
        shape = (1, channels, *(plane if self.norm is Norm.BY_FEATURE else pixel))
        b = [Tensor("b", Role.INPUT, y.dtype, (1, channels, *pixel))] * self.biased
        norm = [Tensor(name, Role.INPUT, FP32, shape, order=y.memory_order) for name in NORM_TENSORS] * self.normalises
        return (*b, *norm)
