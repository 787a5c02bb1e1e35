"""How input data is described, and how tensors are held in NumPy."""

import importlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdriver.core.tensor import DType, Rows, Tensor

Array = NDArray[Any]
SMALLEST = 2.0**-14  # magnitude in any input: below it fp16 is subnormal, which some hardware flushes to zero
MOST_MARKED = 128  # positions


@dataclass(frozen=True)
class Rare:
    """A share of the elements, however small, that is drawn from another range. The others may then be exactly 0."""

    share: float
    low: float
    high: float


@dataclass(frozen=True)
class SumLayout:
    """A tensor in memory as [groups][outer][sums][inner]. The terms of one sum differ in `outer` and `inner`."""

    groups: int
    outer: int
    sums: int
    inner: int

    @classmethod
    def along(cls, rows: Rows) -> "SumLayout":
        return cls(rows.outer, rows.length, rows.stride, 1)

    @classmethod
    def keeping(cls, tensor: Tensor, axis: int, groups: int = 1) -> "SumLayout":
        """Sums over all other axes of a dense tensor, within each of the groups into which its memory is cut."""
        sums, inner = tensor.shape[axis] // (tensor.vector if axis == 1 else 1), tensor.strides[axis]
        return (
            cls(groups, tensor.count // (groups * sums * inner), sums, inner) if sums > 1 else cls.whole(tensor, groups)
        )

    @classmethod
    def whole(cls, tensor: Tensor, groups: int) -> "SumLayout":
        return cls(groups, tensor.count // groups, 1, 1)

    @property
    def count(self) -> int:
        return self.groups * self.sums

    @property
    def length(self) -> int:
        return self.outer * self.inner


@dataclass(frozen=True)
class Marks:
    """Terms with values of their own. The positions are dealt out in turn from the last sum on, `each` to a sum."""

    layout: SumLayout
    values: "Distribution"
    positions: tuple[int, ...]
    each: int = 1


@dataclass(frozen=True)
class Distribution:
    """Element i, of channel c = i // inner % channels, is

        (uniform(low, high) + drift * centre[c]) * ladder[c % len(ladder)] * scale

    with centre[c] uniform in [-1, 1). Tensors that name the same `centres` share them. Ahead of `scale`, no magnitude
    is below 2^-14.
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
    zero_share: float = 0.0
    scale: float = 1.0
    marks: Marks | None = None

    def times(self, factor: float) -> "Distribution":
        return replace(self, scale=self.scale * factor)

    @property
    def rms(self) -> float:
        """Without drift, in the widest channel; or of the marks, if there are any."""
        if self.marks:
            return self.marks.values.rms
        low, high = self.low, self.high
        return math.sqrt((low**2 + low * high + high**2) / 3) * max(map(abs, self.ladder)) * abs(self.scale)


ZEROS = Distribution(1, 1, scale=0)


def finite_part(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def numpy_type(dtype: DType) -> np.dtype[Any]:
    library = np if hasattr(np, dtype.numpy_name) else importlib.import_module("ml_dtypes")
    found: np.dtype[Any] = np.dtype(getattr(library, dtype.numpy_name))
    return found


def rounded(values: Array, dtype: DType) -> Array:
    """To the nearest value of the type, as kernels do it: 8-bit floats and integers saturate, and the
    former have NaN for an infinity."""
    if dtype.whole or dtype.size == 1:
        clipped = np.clip(np.rint(values) if dtype.whole else values, -dtype.largest - dtype.whole, dtype.largest)
        values = clipped if dtype.whole else np.where(np.isinf(values), np.nan, clipped)
    return values.astype(numpy_type(dtype))
