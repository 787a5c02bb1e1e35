"""A convolution's descriptor, and the problem that it makes with its tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

from mdriver.api.conv.tensors import DTYPES, TensorSpec, stored_alike, whole_number, whole_numbers
from mdriver.base.errors import UnsupportedError, UsageError
from mdriver.core.environment import Environment
from mdriver.ops.conv import BASE_ARGS, tf32_by_environment
from mdriver.ops.conv.flags import CASTS
from mdriver.ops.conv.layouts import default_layout
from mdriver.ops.conv.problem import Axis, Conv
from mdriver.ops.conv.validation import validate

_PER_AXIS = {"pad": "padding", "stride": "stride", "dilation": "dilation", "output_pad": "output_padding"}


@dataclass(frozen=True, kw_only=True)
class Convolution:
    """Each of the first four is one number for all spatial axes, or one for each."""

    padding: int | Sequence[int] = 0
    stride: int | Sequence[int] = 1
    dilation: int | Sequence[int] = 1
    output_padding: int | Sequence[int] = 0
    groups: int = 1
    transposed: bool = False
    allow_tf32: bool = False

    def __post_init__(self) -> None:
        for name in (*_PER_AXIS.values(), "groups"):
            given = getattr(self, name)
            several = name != "groups" and hasattr(given, "__len__")
            value = whole_numbers(name, given) if several else whole_number(name, given)
            least = 0 if name.endswith("padding") else 1
            if any(number < least for number in (value if isinstance(value, tuple) else [value])):
                raise UsageError(f"{name} must be at least {least}, not {value}")
            if name == "output_padding" and not self.transposed and (any(value) if isinstance(value, tuple) else value):
                raise UsageError("output_padding needs transposed=True")
            object.__setattr__(self, name, value)

    def output_shape(self, x_shape: Sequence[int], w_shape: Sequence[int]) -> tuple[int, ...]:
        return problem_of(self, TensorSpec(x_shape), TensorSpec(w_shape)).tensor("y").shape


def spec_in(problem: Conv, name: str) -> TensorSpec:
    tensor = problem.tensor(name)
    if name[-1] == "b":
        return TensorSpec((problem.out_channels,), tensor.dtype.name)
    index = "xwy".index(name[-1])
    cast = problem.casts[index]
    return TensorSpec(tensor.shape, tensor.dtype.name, problem.layouts[index], problem.vector, cast and cast.name)


def problem_of(conv: Convolution, x: TensorSpec, w: TensorSpec, y: TensorSpec | None = None) -> Conv:
    rank = _spatial_rank("x", x)
    if (len(w.shape), w.dtype, w.vector) != (len(x.shape), x.dtype, x.vector):
        raise UsageError(f"x and w must have the same rank, type and vector length: x is {x}, and w is {w}")
    if y and len(y.shape) != len(x.shape):
        raise UsageError(f"x and y must have the same rank: x is {x}, and y is {y}")
    channels = w.shape[0], w.shape[1] * conv.groups
    in_channels, out_channels = channels if conv.transposed else channels[::-1]
    if in_channels != x.shape[1]:
        form = "[C, K / groups, ...]" if conv.transposed else "[K, C / groups, ...]"
        raise UsageError(
            f"x has {x.shape[1]} channels, but w is for {in_channels}: it is {form}, "
            f"here {w.shape} with groups={conv.groups}"
        )
    steps = (_for_each_axis(name, getattr(conv, name), rank) for name in _PER_AXIS.values())
    problem = Conv(
        base_arg=_base_arg(x.dtype),
        batch=x.shape[0],
        in_channels=in_channels,
        out_channels=out_channels,
        groups=conv.groups,
        axes=tuple(map(Axis, x.shape[2:], w.shape[2:], *steps)),
        transposed=bool(conv.transposed),
        layouts=tuple(str(spec.layout) for spec in (x, w, y or x)),
        vector=x.vector,
        casts=tuple(CASTS.get(spec.cast) if spec else None for spec in (x, w, y)),
        tf32=bool(conv.allow_tf32) or tf32_by_environment(Environment()),
    )
    validate(problem, lambda field, index=0: _as_given(problem, field, index))
    if y and not stored_alike(y, spec_in(problem, "y")):
        raise UsageError(f"y must be {spec_in(problem, 'y')}, not {y}")
    return problem


def bias_problem(name: str, y: TensorSpec) -> Conv:
    """The smallest convolution that has this y."""
    rank, layout = _spatial_rank(name, y), str(y.layout)
    if y.dtype == "int8" or (y.dtype, name) == ("int32", "dy"):
        raise UnsupportedError(f"{name} cannot be {y.dtype}: int8 convolutions give an int32 y, and have no gradients")
    axes, layouts = tuple(Axis(size, 1) for size in y.shape[2:]), (layout, default_layout(rank), layout)
    base_arg = _base_arg("int8" if y.dtype == "int32" else y.dtype)
    problem = Conv(base_arg, y.shape[0], y.vector, y.shape[1], 1, axes, False, layouts, y.vector)
    validate(problem, lambda field, index=0: f"{name} as {y}")
    return problem


def _spatial_rank(name: str, spec: TensorSpec) -> int:
    if len(spec.shape) == 3:
        raise UnsupportedError(f"{name} is {spec}: give a 1-D convolution's tensors a height of 1")
    if len(spec.shape) not in (4, 5):
        raise UsageError(f"{name} must be [N, C, H, W] or [N, C, D, H, W], not {spec.shape}")
    return len(spec.shape) - 2


def _base_arg(dtype: str) -> str:
    for base_arg, its_dtype in BASE_ARGS.items():
        if its_dtype == DTYPES[dtype]:
            return base_arg
    raise UnsupportedError(f"there is no convolution of {dtype} data")


def _for_each_axis(name: str, value: int | Sequence[int], rank: int) -> Sequence[int]:
    if isinstance(value, int):
        return [value] * rank
    if len(value) != rank:
        raise UsageError(f"{name} is {value}, but the tensors have {rank} spatial axes")
    return value


def _as_given(problem: Conv, field: str, index: int) -> str:
    if field in Axis._fields:
        name = {"size": "x.shape", "filter": "w.shape"}.get(field)
        place = f"{name}[{index + 2}]" if name else f"{_PER_AXIS[field]}[{index}]"
        return f"{place}={getattr(problem.axes[index], field)}"
    if field in ("layouts", "casts"):
        value = getattr(problem, field)[index]
        return f"{'xwy'[index]}'s {field[:-1]}={getattr(value, 'name', value)}"
    if field == "axes":
        return f"{len(problem.axes)} spatial axes"
    name = {"batch": "N", "in_channels": "C", "out_channels": "K"}.get(field, field)
    return f"{name}={getattr(problem, field)}"
