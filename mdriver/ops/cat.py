"""Up to eight tensors, joined along one axis."""

from collections.abc import Iterator
from dataclasses import dataclass

from mdriver.base.errors import UsageError
from mdriver.core.flags import Flag, FlagTable, Values, integer, logged_as, parameter
from mdriver.core.log_form import LogForm, Logged, respelt
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.elementwise import Elementwise
from mdriver.ops.lib.shapes import Shape, axis_in, read_shape, shape_flag, with_length


@dataclass(frozen=True)
class Cat(Elementwise):
    """`shape` is that of y."""

    op = "cat"
    axis: int
    lengths: tuple[int, ...]  # of the inputs, along that axis

    @property
    def inputs(self) -> list[Tensor]:
        shapes = (with_length(self.shape, self.axis, length) for length in self.lengths)
        return [self.reads(f"x{number}", shape) for number, shape in enumerate(shapes, start=1)]

    def words(self) -> Iterator[str]:
        yield from (f"-{number} {joined(x.shape)}" for number, x in enumerate(self.inputs, start=1))
        if len(self.lengths) == 1:
            yield "--input2="
        yield f"-d {self.axis}"

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return *self.inputs, self.output("y")

    @property
    def flops(self) -> int:
        return 0


BASE_ARGS = layer.logged_base_args(Cat.op, bf16_suffix="f16")
_INPUTS = [
    shape_flag(
        f"input{n}", str(n), "2x32x128x128x128" * (n <= 2), f"the shape of input {n}, or empty", may_be_empty=True
    )
    for n in range(1, 9)
]
_AXIS = parameter("dim", "d", "0", integer(0), "the axis along which they are joined, counted from 0")
FLAGS = FlagTable(
    layer.FORWARD_ONLY,
    *_INPUTS,
    logged_as(_INPUTS[0], "dims", "dims", lambda text: read_shape(text.replace(",", "x"))),
    _AXIS,
    layer.threaded_flag("M"),
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    (pass_name,) = layer.passes(Cat.op, values, has_backward=False)
    shapes: dict[Flag, Shape] = {flag: values[flag.long].lengths for flag in _INPUTS if values[flag.long]}
    if not shapes:
        raise UsageError(f"there is nothing to join: {_INPUTS[0]} and all other inputs are empty")
    leader = min(shapes, key=lambda flag: flag.long not in values.given)
    axis = axis_in(shapes[leader], _AXIS, values)
    misfits = [flag for flag, shape in shapes.items() if not _can_be_joined(shape, shapes[leader], axis)]
    if wrong := next((flag for flag in misfits if flag.long in values.given), None):
        raise UsageError(
            f"{wrong} is {joined(shapes[wrong])} and {leader} is {joined(shapes[leader])}, "
            f"but they may differ only along axis {axis}, which is {_AXIS}"
        )
    lengths = tuple(shape[axis] for flag, shape in shapes.items() if flag not in misfits)
    problem = Cat(BASE_ARGS[base_arg], pass_name, with_length(shapes[leader], axis, sum(lengths)), axis, lengths)
    notes = (f"Note: {flag} is left out, since its default cannot be joined to the other inputs." for flag in misfits)
    return Parsed((problem,), tuple(notes), implied=tuple(word for flag in misfits for word in (flag.token, "")))


def _can_be_joined(shape: Shape, other: Shape, axis: int) -> bool:
    return len(shape) == len(other) and with_length(shape, axis, other[axis]) == other


def _like_the_first(values: Values) -> dict[str, str]:
    """Each input keeps only its length along the axis."""
    shapes = {flag.long: values[flag.long].lengths for flag in _INPUTS if values[flag.long]}
    first = next(iter(shapes.values()), ())
    axis = axis_in(first, _AXIS, values)
    return {long: joined(with_length(first, axis, shape[axis])) for long, shape in shapes.items() if shape[axis:]}


def _second_input(line: Logged) -> list[str]:
    line.add(f"-2 {line.value('-1')}")
    return ["the log has a line for each input, and no axis; assumed two inputs of this shape, and axis 0"]


_LOG_FORM = LogForm("-1 -F", repairs=[respelt({"-dims": "-1"}), _second_input])
_SWEEP_FORM = SweepForm(first_length(*(flag.long for flag in _INPUTS), by_default=2))
OP = Op(Cat.op, BASE_ARGS, FLAGS, parse, [FORWARD], _LOG_FORM, dependent_flags=_like_the_first, sweep_form=_SWEEP_FORM)
