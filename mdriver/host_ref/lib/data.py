"""How input data is described, and how tensors are held in NumPy."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdriver.core.tensor import DType

Array = NDArray[Any]
SMALLEST = 2.0**-14  # magnitude in any input: below it fp16 is subnormal, which some hardware flushes to zero


@dataclass(frozen=True)
class Rare:
    """A share of the elements, however small, that is drawn from another range. The others may then be exactly 0."""

    share: float
    low: float
    high: float


@dataclass(frozen=True)
class Distribution:
    """Element i, of channel c = i // inner % channels, is

        (uniform(low, high) + drift * centre[c]) * ladder[c % len(ladder)]

    with centre[c] uniform in [-1, 1). Tensors that name the same `centres` share them. No magnitude is below 2^-14.
    """

    low: float
    high: float
    either_sign: bool = False  # negates half of the elements
    inner: int = 1
    channels: int = 1
    drift: float = 0.0
    centres: str = ""
    ladder: tuple[float, ...] = (1.0,)  # at most seven
    whole: bool = False  # rounds the uniform part down
    subnormal_share: float = 0.0  # of the elements, which are made subnormal after all
    rare: Rare | None = None
    nan_share: float = 0.0


def numpy_type(dtype: DType) -> np.dtype[Any]:
    library = np if hasattr(np, dtype.numpy_name) else importlib.import_module("ml_dtypes")
    found: np.dtype[Any] = np.dtype(getattr(library, dtype.numpy_name))
    return found


def rounded(values: Array, dtype: DType) -> Array:
    """To the nearest value of the type, as kernels do it: 8-bit floats and integers saturate."""
    if dtype.whole or dtype.size == 1:
        values = np.clip(np.rint(values) if dtype.whole else values, -dtype.largest - dtype.whole, dtype.largest)
    return values.astype(numpy_type(dtype))
