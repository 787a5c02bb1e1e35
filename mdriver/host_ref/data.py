"""How input data is described, and how tensors are held in NumPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdriver.ops.tensor import BF16, FP16, DType

Array = NDArray[Any]
SMALLEST = 2.0**-14  # magnitude in any input: below it fp16 is subnormal, which some hardware flushes to zero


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


def numpy_type(dtype: DType) -> np.dtype[Any]:
    if dtype == BF16:
        import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(np.float16 if dtype == FP16 else np.float32)
