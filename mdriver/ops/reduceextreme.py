"""The position of the first minimum or maximum along one axis, which is removed, and perhaps its value."""

from dataclasses import dataclass

from mdriver.base.errors import UsageError
from mdriver.core.flags import FlagTable, Values, integer, logged_as, parameter
from mdriver.core.log_form import LogForm, respelt
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import INT32, Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.reduction import Operation, Reduction
from mdriver.ops.lib.shapes import axis_in, shape_flag, told, without


@dataclass(frozen=True)
class ReduceExtreme(Reduction):
    op = "reduceextreme"
    positions = True
    gives_values: bool

    @property
    def mode(self) -> int:
        return 1 + (self.operation is Operation.MAX) + 2 * self.gives_values

    def words(self) -> list[str]:
        return [f"-X {joined(self.shape)} -R {self.axes[0]} -O {self.mode}"]

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        shape = without(self.shape, self.axes[0])
        values = [self.writes("y", shape)] * self.gives_values
        return self.reads("x", self.shape), *values, self.writes("indices", shape, INT32)


BASE_ARGS = layer.logged_base_args(ReduceExtreme.op)
_INPUT = shape_flag("input", "X", "21x500x375", "the shape of x")
_AXIS = parameter("DimToReduce", "R", "0", integer(0), "the axis that is reduced and removed, counted from 0")
FLAGS = FlagTable(
    layer.FORWARD_ONLY,
    _INPUT,
    logged_as(_INPUT, "logged_input", "input"),
    _AXIS,
    parameter("ReduceExtremeOp", "O", "1", integer(1, 4), "1 argmin, 2 argmax, 3 min and argmin, 4 max and argmax"),
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    (pass_name,), mode = layer.passes(ReduceExtreme.op, values, has_backward=False), values["ReduceExtremeOp"]
    axis = axis_in(shape := values["input"].lengths, _AXIS, values)
    if shape[axis] > INT32.largest:
        raise UsageError(f"{told(_AXIS, values)}, but indices are int32, and cannot count {shape[axis]} elements")
    operation = Operation.MIN if mode % 2 else Operation.MAX
    return Parsed((ReduceExtreme(BASE_ARGS[base_arg], pass_name, shape, (axis,), operation, gives_values=mode > 2),))


_LOG_FORM = LogForm("-X -F -R -O", repairs=[respelt({"-input": "--input"})])
_SWEEP_FORM = SweepForm(first_length("input"))
OP = Op(ReduceExtreme.op, BASE_ARGS, FLAGS, parse, [FORWARD], _LOG_FORM, sweep_form=_SWEEP_FORM)
