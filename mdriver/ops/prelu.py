"""A leaky ReLU whose slopes are learnt: one for the whole tensor, or one for each channel."""

import math
from dataclasses import dataclass, replace

from mdriver.base.errors import UsageError
from mdriver.core.flags import POSITIVE, FlagTable, Values, logged_as, parameter
from mdriver.core.log_form import LogForm, respelt
from mdriver.core.op import BACKWARD, FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.elementwise import Elementwise
from mdriver.ops.lib.shapes import shape_flag


@dataclass(frozen=True)
class Prelu(Elementwise):
    op = "prelu"
    slopes: int

    @property
    def inner(self) -> int:
        """Adjacent elements that share a slope."""
        return math.prod(self.shape[2:]) if self.slopes > 1 else self.count

    @property
    def terms(self) -> int:
        return self.count // self.slopes if self.backward else 1

    def words(self) -> list[str]:
        return [f"-D {joined(self.shape)} -P {self.slopes}"]

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        x, w = self.input("x"), self.reads("w", (self.slopes,))
        if not self.backward:
            return x, w, self.output("y")
        return x, w, self.input("dy"), self.output("dx"), self.writes("dw", w.shape)


BASE_ARGS = layer.logged_base_args(Prelu.op)
_SLOPES = parameter("NumParameters", "P", "1", POSITIVE, "the number of slopes: 1, or the length of the second axis")
FLAGS = FlagTable(
    layer.FORWARD_FIRST,
    shape_flag("input", "D", "256x4x1x1x8723", "the shape of x"),
    _SLOPES,
    logged_as(_SLOPES, "weight", read=lambda text: POSITIVE(text.removeprefix("{").removesuffix("}"))),
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    shape, slopes = values["input"].lengths, values[_SLOPES.long]
    if slopes not in (1, *shape[1:2]):
        raise UsageError(f"{_SLOPES} must be 1 or the length of the second axis of -D {joined(shape)}, not {slopes}")
    passes = layer.passes(Prelu.op, values, has_backward=True)
    return Parsed(tuple(Prelu(BASE_ARGS[base_arg], name, shape, slopes) for name in passes))


def _slope_for_each_channel(values: Values) -> dict[str, str]:
    shape = values["input"].lengths
    return {_SLOPES.long: str(shape[1])} if values[_SLOPES.long] > 1 and len(shape) > 1 else {}


_PASSES = FORWARD, replace(BACKWARD, with_earlier="")  # the driver has no forward pass
_LOG_FORM = LogForm("-D -P -F", repairs=[respelt({"--weight": "-P"})])
_SWEEP_FORM = SweepForm(first_length("input"))
OP = Op(
    Prelu.op,
    BASE_ARGS,
    FLAGS,
    parse,
    _PASSES,
    _LOG_FORM,
    dependent_flags=_slope_for_each_channel,
    sweep_form=_SWEEP_FORM,
)
