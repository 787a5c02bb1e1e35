"""A user's array as a tensor: whether it fits, and its values in the tensor's type and layout."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.tensor import BF16, Tensor
from mdriver.host_ref.lib.data import Array, numpy_type, rounded
from mdriver.host_ref.lib.reference import Memory, Window, pieces


def check_shape(what: str, shape: Sequence[int], tensor: Tensor, or_flat: bool = False) -> None:
    if tensor.has_shape(shape) or (or_flat and tuple(shape) == (tensor.extent,)):
        return
    advice = ": give its axes in that order whatever the layout" * (sorted(shape) == sorted(tensor.shape) or or_flat)
    shapes = f"the shape {tuple(shape)}, and {tensor.name} is {tensor.shape}"
    raise UsageError(f"{what} has {shapes}{advice}{', or a flat array' * or_flat}")


def number_type(what: str, stored: np.dtype[Any] | str, tensor: Tensor) -> np.dtype[Any]:
    """As which to read it. NumPy saves a type that it lacks as plain bytes, and of those only bf16 has two."""
    if isinstance(stored, np.dtype):
        if stored == np.dtype("V2"):
            return numpy_type(BF16)
        if stored.kind in "biuf" or (stored.type.__module__ == "ml_dtypes" and "complex" not in stored.name):
            return stored
        if stored == np.dtype("V1"):
            raise UsageError(f"{what} holds bytes, which may be of any 8-bit type: save it as float32")
        if stored.hasobject:
            raise UsageError(f"{what} holds objects, and mdriver unpickles nothing: save an array of numbers")
    raise UsageError(f"{what} holds {stored}, and {tensor.name} is {tensor.dtype.name}")


def write(memory: Memory, tensor: Tensor, array: Array, what: str, *, exactly: bool) -> None:
    """An input. `array` has the tensor's shape; or it is flat, which means memory order."""
    for window, values in _in_memory_order(array, tensor, what):
        memory.write(tensor.name, window, _converted(values, tensor, what, exactly))


def write_result(memory: Memory, tensor: Tensor, array: Array, what: str) -> None:
    """A value that the type cannot hold is a wrong result, and no mistake in the input."""
    for window, values in _in_memory_order(array, tensor, what):
        with np.errstate(all="ignore"):
            memory.write(tensor.name, window, rounded(values.astype(float), tensor.dtype))


def _in_memory_order(array: Array, tensor: Tensor, what: str) -> Iterator[tuple[Window, Array]]:
    array = array.view(number_type(what, array.dtype, tensor))
    array = array.reshape(tensor.shape) if tensor.has_shape(array.shape) else array
    return ((window, _elements(array, tensor, window)) for window in pieces(tensor.extent))


def _elements(array: Array, tensor: Tensor, window: Window) -> Array:
    """A gap gets some element's value."""
    if array.shape != tensor.shape:
        return array[window.start : window.start + window.run]
    if tensor.vector == 1 and not tensor.gapped_strides:
        return array.transpose(tensor.memory_order).flat[window.start : window.start + window.run]
    rest, index = np.arange(window.start, window.start + window.run), [np.zeros(1, int)] * array.ndim
    for axis in (axis for axis in tensor.memory_order if tensor.shape[axis] > 1):
        index[axis], rest = np.divmod(rest, tensor.strides[axis])
    if tensor.vector > 1:
        index[1] = index[1] * tensor.vector + rest
    return np.asarray(array[tuple(np.minimum(at, n - 1) for at, n in zip(index, tensor.shape, strict=True))])


def _converted(values: Array, tensor: Tensor, what: str, exactly: bool) -> Array:
    dtype = tensor.dtype
    if values.dtype == numpy_type(dtype):
        return values
    with np.errstate(all="ignore"):
        exact = values.astype(np.longdouble if values.itemsize >= 8 and values.dtype != float else float)
        stored = rounded(exact.astype(float), dtype)
        changed = (stored.astype(float) != exact) & ~(np.isnan(exact) & (not dtype.whole))
        too_large = np.isfinite(exact) & (np.abs(exact) > dtype.largest * (1 + dtype.epsilon / 4))
    if (lost := changed if dtype.whole else too_large).any():
        raise UsageError(f"{what} holds {exact[lost][0]:g}, which {tensor.name} cannot hold in {dtype.name}")
    if exactly and changed.any():
        bits = values.dtype.kind in "iu" and values.itemsize == dtype.size
        advice = "if those are its bits, save its values" if bits else "round it yourself, or run in a wider type"
        value, nearest = str(values[changed][0]), float(stored[changed][0])
        raise UsageError(
            f"{what} holds {value} in {values.dtype.name}, which {tensor.name} would round to {nearest:.9g} in "
            f"{dtype.name}: {advice}"
        )
    return stored
