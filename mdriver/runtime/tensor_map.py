"""Descriptions of tensors for Hopper's copy engine: 16-bit elements, in boxes whose rows are swizzled 128 bytes.

Lengths go from the fastest axis to the slowest. Strides count elements, and leave out the fastest axis.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

from mdriver.runtime.cuda import call, driver

_ELEMENT_BYTES = 2
_SMALL_BYTES, _LAST_FAULTY_DRIVER, _FAULTY_BIT = 128 << 10, 13010, 1 << 21


def of_boxes(address: int, lengths: Sequence[int], strides: Sequence[int], box: Sequence[int]) -> Any:
    return _encode("cuTensorMapEncodeTiled", address, lengths, strides, _words(box), _words([1] * len(lengths)))


def of_pixels(
    address: int,
    lengths: Sequence[int],
    strides: Sequence[int],
    box: tuple[int, int],
    first: Sequence[int],
    last: Sequence[int],
    steps: Sequence[int],
) -> Any:
    """Of channels, spatial axes and images. A box has so many channels and pixels, which go from first to last."""
    upper_corner = [end - (length - 1) for end, length in zip(last, lengths[1:-1], strict=True)]
    shape = list(first), upper_corner, *box, _words([1, *steps, 1])
    return _encode("cuTensorMapEncodeIm2col", address, lengths, strides, *shape)


def _words(values: Sequence[int]) -> list[Any]:
    return list(map(driver.cuuint32_t, values))


def _encode(function: str, address: int, lengths: Sequence[int], strides: Sequence[int], *shape: object) -> Any:
    encoded = call(
        function,
        driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_UINT16,
        len(lengths),
        address,
        list(map(driver.cuuint64_t, lengths)),
        [driver.cuuint64_t(_ELEMENT_BYTES * stride) for stride in strides],
        *shape,
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    words = (ctypes.c_uint64 * 16).from_buffer_copy(ctypes.string_at(encoded.getPtr(), 128))
    # These drivers set a bit that small tensors must not have. NVIDIA's CUTLASS clears it under the same conditions.
    span = lengths[0] + sum((length - 1) * stride for length, stride in zip(lengths[1:], strides, strict=True))
    if _ELEMENT_BYTES * span < _SMALL_BYTES and call("cuDriverGetVersion") <= _LAST_FAULTY_DRIVER:
        words[1] &= ~_FAULTY_BIT
    return words
