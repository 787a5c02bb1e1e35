"""The rotary position embedding: each pair of neighbours is turned by cos and sin, which all samples share."""

from dataclasses import dataclass

from mdriver.base.errors import UsageError
from mdriver.core.flags import FlagTable, Values, logged_as
from mdriver.core.log_form import LogForm, left_out, respelt
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.elementwise import Elementwise
from mdriver.ops.lib.shapes import shape_flag


@dataclass(frozen=True)
class Rope(Elementwise):
    op = "rope"

    @property
    def operand(self) -> str:
        return "dy" if self.backward else "x"

    @property
    def result(self) -> str:
        return "dx" if self.backward else "y"

    def words(self) -> list[str]:
        return [f"-X {joined(self.shape)}"]

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        tables = (self.reads(name, self.shape[1:]) for name in ("cos", "sin"))
        return self.input(self.operand), *tables, self.output(self.result)


BASE_ARGS = layer.logged_base_args(Rope.op)
_INPUT = shape_flag("input", "X", "100x3x32x32", "the four axes of x; cos and sin have the last three")
FLAGS = FlagTable(layer.FORWARD_FIRST, _INPUT, logged_as(_INPUT, "logged_input", "input"), *layer.running_flags())


def parse(base_arg: str, values: Values) -> Parsed:
    shape = values["input"].lengths
    if len(shape) != 4:
        raise UsageError(f"{_INPUT} needs four axes, and {joined(shape)} has {len(shape)}")
    if shape[-1] % 2:
        raise UsageError(f"the last axis of {_INPUT} holds pairs, so it must be even, not {shape[-1]}")
    passes = layer.passes(Rope.op, values, has_backward=True)
    return Parsed(tuple(Rope(BASE_ARGS[base_arg], name, shape) for name in passes))


_REPAIRS = respelt({"-input": "--input"}), left_out("the direction, and says -F 1 of both", "forward")
_SWEEP_FORM = SweepForm(first_length("input"))
OP = Op(Rope.op, BASE_ARGS, FLAGS, parse, log_form=LogForm("-X -F", repairs=_REPAIRS), sweep_form=_SWEEP_FORM)
