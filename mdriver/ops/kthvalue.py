"""The k-th smallest value of each row along one axis, and its index."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from mdriver.base.errors import UsageError
from mdriver.core.flags import ANY_INTEGER, POSITIVE, FlagTable, Values, logged_as, optional, parameter, size_flag
from mdriver.core.log_form import LogForm, Logged, respelt
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import INT64, Tensor
from mdriver.ops.lib import layer, shapes
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.shapes import Shape


@dataclass(frozen=True)
class Kthvalue(layer.Layer):
    op = "kthvalue"
    shape: Shape
    axis: int
    k: int  # from 1
    keeps_axis: bool
    strides: Shape  # of x, unless it is packed

    @property
    def terms(self) -> int:
        return self.shape[self.axis]

    @property
    def results(self) -> int:
        return math.prod(self.shape) // self.terms

    @property
    def flops(self) -> int:
        return math.prod(self.shape)

    def words(self) -> Iterator[str]:
        yield f"-D {joined(self.shape)} -k {self.k} -d {self.axis} -K {self.keeps_axis:d}"
        if self.strides:
            yield "-c 0" if self.strides == _exchanged_strides(self.shape) else f"--Si {joined(self.strides)}"

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        shape = (
            shapes.with_length(self.shape, self.axis, 1) if self.keeps_axis else shapes.without(self.shape, self.axis)
        )
        x = self.reads("x", self.shape).with_strides(self.strides)
        return x, self.writes("y", shape), self.writes("indices", shape, INT64)


def _exchanged_strides(shape: Shape) -> Shape:
    def exchanged(numbers: Shape) -> Shape:
        return (numbers[-1], *numbers[1:-1], numbers[0])[: len(numbers)]

    return exchanged(shapes.packed_strides(exchanged(shape)))


BASE_ARGS = layer.logged_base_args(Kthvalue.op)
_SHAPE = shapes.shape_flag("dim-lengths", "D", "256x4x2", "the shape of x")
_K = size_flag("k", "k", "1", POSITIVE, "the rank of the value that is wanted; 1 is the smallest")
_AXIS = parameter("dim", "d", "-1", ANY_INTEGER, "the axis of the rows; a negative one counts from the end")
_STRIDES = size_flag("Si", "Si", "", optional(shapes.read_strides), "the strides of x, in place of -c")
_FIRST_LENGTH = parameter("batchsize", "n", "", optional(POSITIVE), "in logs, the first axis once more")
FLAGS = FlagTable(
    layer.FORWARD_ONLY,
    _SHAPE,
    _K,
    _AXIS,
    parameter("keep-dim", "K", "0", ANY_INTEGER, "1 keeps that axis in the results, with length 1"),
    parameter("is-contiguous", "c", "1", ANY_INTEGER, "other than 1 stores x with its first and last axes exchanged"),
    _STRIDES,
    _FIRST_LENGTH,
    logged_as(_SHAPE, "lengths", "T"),
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    (pass_name,) = layer.passes(Kthvalue.op, values, has_backward=False)
    axis = shapes.axis_in(shape := values[_SHAPE.long].lengths, _AXIS, values)
    if values["k"] > shape[axis]:
        raise UsageError(f"{shapes.told(_K, values)}, but axis {axis} of {joined(shape)} has only {shape[axis]} values")
    if values[_FIRST_LENGTH.long] not in (None, shape[0]):
        raise UsageError(
            f"{shapes.told(_FIRST_LENGTH, values)}, but must repeat the first length of -D {joined(shape)}"
        )
    usual = shapes.packed_strides(shape) if values["is-contiguous"] == 1 else _exchanged_strides(shape)
    strides = shapes.own_strides(_STRIDES, values[_STRIDES.long] or usual, shape)
    return Parsed(
        (Kthvalue(BASE_ARGS[base_arg], pass_name, shape, axis, values["k"], values["keep-dim"] == 1, strides),)
    )


def _k_within_the_row(values: Values) -> dict[str, str]:
    shape = values[_SHAPE.long].lengths
    return {_K.long: str(min(values[_K.long], shape[shapes.axis_in(shape, _AXIS, values)]))}


def _axis_and_strides(line: Logged) -> list[str]:
    """The library runs only along an axis whose stride is 1."""
    shape = FLAGS.read(["-D", line.value("-D") or ""], {})[0][_SHAPE.long].lengths
    given = FLAGS.read(["-Si", line.value("-Si") or ""], {})[0][_STRIDES.long]
    strides = shapes.own_strides(_STRIDES, given, shape)
    axis = min(reversed(range(len(shape))), key=lambda axis: (shape[axis] == 1, given[axis]))
    if not strides or strides == _exchanged_strides(shape):
        line.change("-Si", None)
        line.add("-c 0" * bool(strides))
    line.add(f"-d {axis}")
    return ["the log leaves out k, the axis and keep-dim; assumed -k 1, the axis whose stride is least, and -K 0"]


_LOG_FORM = LogForm("-T -Si -F", repairs=[respelt({"-T": "-D", "-n": ""}), _axis_and_strides])
_SWEEP_FORM = SweepForm(first_length("dim-lengths", "batchsize"))
OP = Op(
    Kthvalue.op,
    BASE_ARGS,
    FLAGS,
    parse,
    [FORWARD],
    _LOG_FORM,
    dependent_flags=_k_within_the_row,
    sweep_form=_SWEEP_FORM,
)
