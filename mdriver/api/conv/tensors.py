"""How Python code describes a tensor, and how NumPy arrays map to memory."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdriver.base.errors import UsageError, suggest
from mdriver.core.tensor import INT8, INT32, Role, Tensor
from mdriver.host_ref.lib.data import Array, numpy_type
from mdriver.ops.conv.flags import CASTS
from mdriver.ops.conv.layouts import LAYOUTS, default_layout, memory_order

DTYPES = {**CASTS, INT8.name: INT8, INT32.name: INT32}
_BY_NUMPY_NAME = {dtype.numpy_name: name for name, dtype in DTYPES.items()}


@dataclass(frozen=True)
class TensorSpec:
    """`shape` is in logical order (N, C, ...), whatever the layout. Types are named as in "fp16", or NumPy's."""

    shape: Sequence[int]
    dtype: Any = "fp32"
    layout: str | None = None  # None: as the shape is ordered
    vector: int = 1
    cast: Any = None

    def __post_init__(self) -> None:
        shape = whole_numbers("shape", self.shape)
        if not shape or min(shape) < 1 or max(shape) >= 2**63:
            raise UsageError(f"every length of a shape must be at least 1 and below 2^63, and this one is {shape}")
        layout = default_layout(len(shape) - 2) if self.layout is None and len(shape) in (4, 5) else self.layout
        if layout is not None and (layout not in LAYOUTS or len(layout) != len(shape)):
            known = ", ".join(name for name in LAYOUTS if len(name) == len(shape)) or "none"
            raise UsageError(f"layout {layout!r} does not fit the shape {shape}, which can have {known}")
        vector = whole_number("vector", self.vector)
        if vector not in (1, 4, 8) or (vector > 1 and (len(shape) != 4 or shape[1] % vector)):
            raise UsageError(f"vector must be 1, or 4 or 8 and divide axis 1 of four; it is {vector}, for {shape}")
        cast = None if self.cast is None else _type_name("cast", self.cast, list(CASTS))
        fields = {"shape": shape, "dtype": _type_name("dtype", self.dtype, list(DTYPES)), "layout": layout}
        for name, value in {**fields, "vector": vector, "cast": cast}.items():
            object.__setattr__(self, name, value)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.dtype].size

    def __str__(self) -> str:
        layout = f" {self.layout}" * bool(self.layout) + f" by {self.vector}" * (self.vector > 1)
        return f"{self.shape} {self.dtype}{layout}"


def whole_number(what: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise UsageError(f"{what} must be a whole number, not {value!r}") from None


def whole_numbers(what: str, values: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise UsageError(f"{what} must be whole numbers, not {values!r}") from None


def _type_name(what: str, given: Any, names: list[str]) -> str:
    try:
        name = given if isinstance(given, str) else np.dtype(given).name
    except TypeError:
        name = str(given)
    name = _BY_NUMPY_NAME.get(name, name)
    if name not in names:
        raise UsageError(f"{what} must be one of {', '.join(names)}, not {name}{suggest(name, names)}")
    return name


def _tensor(spec: TensorSpec) -> Tensor:
    order = memory_order(spec.layout) if spec.layout else ()
    return Tensor("", Role.INPUT, DTYPES[spec.dtype], tuple(spec.shape), order=order, vector=spec.vector)


def _steps(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    return [stride for length, stride in zip(shape, strides, strict=True) if length > 1]


def stored_alike(one: TensorSpec, other: TensorSpec) -> bool:
    """Layouts may differ in where they put axes of length 1."""
    if (one.shape, one.dtype, one.vector) != (other.shape, other.dtype, other.vector):
        return False
    return _steps(one.shape, _tensor(one).strides) == _steps(other.shape, _tensor(other).strides)


def spec_with_strides(shape: Sequence[int], dtype: Any, byte_strides: Sequence[int] | None) -> TensorSpec | None:
    """None if they are those of no dense layout."""
    for layout in (None, *(name for name in LAYOUTS if len(name) == len(shape))):
        spec = TensorSpec(shape, dtype, layout)
        dense = [stride * DTYPES[spec.dtype].size for stride in _tensor(spec).strides]
        if byte_strides is None or _steps(shape, dense) == _steps(shape, byte_strides):
            return spec
    return None


def _split(spec: TensorSpec) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape with a vector's channels as axis 2, and the order of those axes in memory."""
    if spec.vector == 1:
        return tuple(spec.shape), _tensor(spec).memory_order
    first, channels, *others = spec.shape
    order = (axis + (axis > 1) for axis in _tensor(spec).memory_order)
    return (first, channels // spec.vector, spec.vector, *others), (*order, 2)


def as_stored(array: Array, spec: TensorSpec) -> Array:
    shape, order = _split(spec)
    return np.ascontiguousarray(array.reshape(shape).transpose(order), numpy_type(DTYPES[spec.dtype]))


def as_logical(stored: Array, spec: TensorSpec) -> Array:
    """A view where it can be, whose strides keep the layout."""
    shape, order = _split(spec)
    values = stored.view(numpy_type(DTYPES[spec.dtype])).reshape([shape[axis] for axis in order])
    return values.transpose(np.argsort(order)).reshape(spec.shape)
