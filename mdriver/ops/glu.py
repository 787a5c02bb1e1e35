"""The gated linear unit: y = a sigmoid(b), where a and b are the halves of x along one axis."""

import math
from dataclasses import dataclass

from mdriver.base.errors import UsageError
from mdriver.core.flags import FlagTable, Values, integer, parameter
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.elementwise import Elementwise
from mdriver.ops.lib.shapes import Shape, axis_in, shape_flag, told, with_length


@dataclass(frozen=True)
class Glu(Elementwise):
    """`shape` is that of y."""

    op = "glu"
    axis: int

    @property
    def x_shape(self) -> Shape:
        return with_length(self.shape, self.axis, 2 * self.shape[self.axis])

    @property
    def half(self) -> int:
        """How many elements b lies behind a."""
        return math.prod(self.shape[self.axis :])

    def words(self) -> list[str]:
        return [f"-D {joined(self.x_shape)} -R {self.axis}"]

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        x = self.reads("x", self.x_shape)
        return (x, self.input("dy"), self.writes("dx", x.shape)) if self.backward else (x, self.output("y"))


BASE_ARGS = layer.base_args(Glu.op)
_AXIS = parameter("dim_to_split", "R", "0", integer(0), "the axis that is cut in half, counted from 0")
FLAGS = FlagTable(
    layer.FORWARD_FIRST, shape_flag("dim_lengths", "D", "256x512", "the shape of x"), _AXIS, *layer.running_flags()
)


def parse(base_arg: str, values: Values) -> Parsed:
    axis = axis_in(shape := values["dim_lengths"].lengths, _AXIS, values)
    if shape[axis] % 2:
        raise UsageError(f"{told(_AXIS, values)}, but that axis of -D {joined(shape)} is odd, and has no halves")
    halved, passes = with_length(shape, axis, shape[axis] // 2), layer.passes(Glu.op, values, has_backward=True)
    return Parsed(tuple(Glu(BASE_ARGS[base_arg], name, halved, axis) for name in passes))


_SWEEP_FORM = SweepForm(first_length("dim_lengths"))
OP = Op(Glu.op, BASE_ARGS, FLAGS, parse, sweep_form=_SWEEP_FORM)
