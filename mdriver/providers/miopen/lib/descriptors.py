"""MIOpen's descriptors, and the other arguments that its functions share."""

import ctypes
import weakref
from collections.abc import Iterable
from typing import Any

from mdriver.base.errors import UnsupportedError
from mdriver.core.tensor import BF16, FP64, DType, Tensor
from mdriver.ops.lib.activation import Activation, Kind
from mdriver.providers.miopen.lib.library import load

DATA_TYPES = {"fp16": 0, "fp32": 1, "int32": 2, "int8": 3, "bf16": 5, "fp64": 6, "fp8": 7, "bf8": 8, "int64": 9}
_NCHW, _CHWN = (0, 1, 2, 3), (1, 2, 3, 0)
_VECTOR_LAYOUTS: dict[object, int] = {(_NCHW, 4): 3, (_NCHW, 8): 4, (_CHWN, 4): 5, (_CHWN, 8): 6}
ROCM_7 = (3, 5)  # MIOpen's version in it


class Descriptor:
    """One of the library's objects. It lives as long as this one, and so does all that is `kept`."""

    def __init__(self, kind: str, *arguments: object) -> None:
        self._as_parameter_, self.kept = ctypes.c_void_p(), list(arguments)
        load().call(f"Create{kind}", ctypes.byref(self._as_parameter_), *arguments)
        weakref.finalize(self, load().function(f"Destroy{kind}"), self._as_parameter_).atexit = False

    def set(self, name: str, *arguments: object) -> "Descriptor":
        load().call(name, self, *arguments)
        self.kept += arguments
        return self


def ints(values: Iterable[int]) -> Any:
    values = list(values)
    if max(values) >= 2**31:
        raise UnsupportedError(f"MIOpen takes a 32-bit number here, which cannot hold {max(values)}")
    return (ctypes.c_int * len(values))(*values)


def pointers(values: Iterable[Any]) -> Any:
    """To descriptors or buffers. It keeps them alive."""
    values = list(values)
    array: Any = (ctypes.c_void_p * len(values))(*(getattr(value, "_as_parameter_", value) for value in values))
    array.kept = values
    return array


def scalar(value: float, dtype: DType | None = None) -> Any:
    """alpha or beta, which is a float for 16-bit tensors too."""
    return ctypes.pointer((ctypes.c_double if dtype == FP64 else ctypes.c_float)(value))


ONE, ZERO = scalar(1), scalar(0)


def tensor_descriptor(tensor: Tensor) -> Descriptor:
    descriptor, data_type, rank = Descriptor("TensorDescriptor"), DATA_TYPES[tensor.dtype.name], len(tensor.shape)
    if tensor.vector == 1:
        sizes = ctypes.c_size_t * rank
        return descriptor.set("SetTensorDescriptorV2", data_type, rank, sizes(*tensor.shape), sizes(*tensor.strides))
    if not (layout := _VECTOR_LAYOUTS.get((tensor.memory_order, tensor.vector))):
        raise UnsupportedError("MIOpen has vectors only in the layouts NCHW and CHWN")
    lengths = ints(tensor.shape[axis] for axis in tensor.memory_order)
    return descriptor.set("SetNdTensorDescriptorWithLayout", data_type, layout, lengths, rank)


def refuse_bf16_before_rocm_7(dtype: DType, op: str) -> None:
    """For an op that would accept it, and then fail to compile its kernel."""
    if dtype == BF16 and load().version < ROCM_7:
        raise UnsupportedError(f"MIOpen {load().version_text} has no kernel for {op} in bf16")


def activation_mode(activation: Activation) -> int:
    if activation.kind is Kind.CLAMP and load().version < ROCM_7:  # it would accept the mode, and write nothing
        raise UnsupportedError("MIOpen has the clamp activation from ROCm 7.0 on")
    return activation.kind.value


def activation_descriptor(activation: Activation) -> Descriptor:
    parameters = activation.alpha, activation.beta, activation.gamma
    return Descriptor("ActivationDescriptor").set("SetActivationDescriptor", activation_mode(activation), *parameters)
