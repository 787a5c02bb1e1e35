"""From the types in which tensors are stored to those in which references compute."""

import functools
from typing import Any

import numpy as np

from mdriver.host_ref.lib.data import Array


def convert(stored: Array, out: Array) -> Array:
    """Fills and returns `out`, which has the same shape, and any type and strides."""
    if stored.itemsize == 1 and stored.dtype.kind not in "biu" and out.dtype.kind == "f":
        # For 8-bit floats a table is several times as fast as the cast. For 16 bits it is not.
        _table(stored.dtype, out.dtype).take(stored.view(np.uint8), out=out, mode="clip")
    else:
        out[...] = stored
    return out


@functools.cache
def _table(stored: np.dtype[Any], wanted: np.dtype[Any]) -> Array:
    return np.arange(256, dtype=np.uint8).view(stored).astype(wanted)
