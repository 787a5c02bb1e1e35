"""Tensors from NumPy's .npy files. Parsing imports this, so NumPy is imported only for such a file."""

from pathlib import Path
from typing import TYPE_CHECKING

from mdriver.base.errors import UsageError
from mdriver.core.tensor import Tensor

if TYPE_CHECKING:
    from mdriver.host_ref.lib.data import Array


def is_array(head: bytes) -> bool:
    return head.startswith(b"\x93NUMPY")


def open_array(path: Path, tensor: Tensor) -> "Array":
    """Mapped, and in the tensor's shape; or flat, which means memory order."""
    import numpy as np

    from mdriver.host_ref.lib.data import numpy_type

    try:
        array: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # a damaged header can raise nearly anything
        raise UsageError(f"{path} is a damaged .npy file, or holds objects: {error}") from error
    dtype, stored = numpy_type(tensor.dtype), array.dtype
    lacks_name = dtype.isbuiltin != 1  # so NumPy saves it as plain bytes, and PyTorch's users as integers
    if lacks_name and stored.itemsize == dtype.itemsize and stored.kind == "V" and not stored.names:
        array = array.view(dtype)
    elif lacks_name and stored.itemsize == dtype.itemsize and stored.kind in "iu":
        raise UsageError(f"{path} holds {stored}, which may be values or the bits of {tensor.dtype.name}: save floats")
    elif stored.kind not in "biuf":
        raise UsageError(f"{path} holds {stored}, and {tensor.name} is {tensor.dtype.name}")
    if [length for length in array.shape if length != 1] == [length for length in tensor.shape if length != 1]:
        return array.reshape(tensor.shape)
    if array.shape != (tensor.extent,):
        shapes = f"the shape {array.shape}, and {tensor.name} is {tensor.shape}"
        raise UsageError(f"{path} has {shapes}: give its axes in that order whatever the layout, or a flat array")
    return array


def elements(path: Path, array: "Array", tensor: Tensor, start: int, count: int) -> "Array":
    """So many of the tensor's buffer, in its type. A gap gets some element's value."""
    import numpy as np

    from mdriver.host_ref.lib.data import rounded

    if array.shape == tensor.shape:
        rest, index = np.arange(start, start + count), [np.zeros(1, int)] * array.ndim
        for axis in (axis for axis in tensor.memory_order if tensor.shape[axis] > 1):
            index[axis], rest = np.divmod(rest, tensor.strides[axis])
        if tensor.vector > 1:
            index[1] = index[1] * tensor.vector + rest
        values = array[tuple(np.minimum(at, length - 1) for at, length in zip(index, tensor.shape, strict=True))]
    else:
        values = array[start : start + count]
    with np.errstate(all="ignore"):
        exact = np.asarray(values, np.float64)
        stored = rounded(exact, tensor.dtype)
        too_large = np.isfinite(exact) & (np.abs(exact) > tensor.dtype.largest * (1 + tensor.dtype.epsilon / 4))
        lost = stored != exact if tensor.dtype.whole else too_large
    if lost.any():
        raise UsageError(f"{path} holds {exact[lost][0]:g}, which {tensor.name} cannot hold in {tensor.dtype.name}")
    return stored
