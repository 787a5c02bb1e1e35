"""A sum or a product along one axis, which is removed."""

from dataclasses import dataclass

from mdriver.core.flags import ANY_INTEGER, FlagTable, Values, integer, logged_as, parameter
from mdriver.core.log_form import LogForm, Logged, respelt
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import MOST_AXES, Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.reduction import Operation, Reduction
from mdriver.ops.lib.shapes import axis_in, shape_flag, without

_OPERATIONS = {1: Operation.PRODUCT, 2: Operation.SUM}


@dataclass(frozen=True)
class ReduceCalculation(Reduction):
    op = "reducecalculation"
    nan_counts_as_zero: bool

    @property
    def mode(self) -> int:
        return next(number for number, operation in _OPERATIONS.items() if operation is self.operation)

    def words(self) -> list[str]:
        return [f"-X {joined(self.shape)} -R {self.axes[0]} -O {self.mode} -N {self.nan_counts_as_zero:d}"]

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.reads("x", self.shape), self.writes("y", without(self.shape, self.axes[0]))


BASE_ARGS = layer.logged_base_args(ReduceCalculation.op)
AXIS = parameter("DimToReduce", "R", "1", integer(0), "the axis that is reduced and removed, counted from 0")
NAN = parameter("NanPropagation", "N", "0", ANY_INTEGER, "other than 0 counts a NaN as 0, in spite of the name")
FLAGS = FlagTable(
    layer.FORWARD_ONLY,
    shape_flag("input", "X", "256x4x8732", "the shape of x"),
    AXIS,
    NAN,
    logged_as(NAN, "logged_nan", "n"),
    parameter("ReduceCalculationOp", "O", "2", integer(1, 2), "1 product, 2 sum"),
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    (pass_name,), shape = layer.passes(ReduceCalculation.op, values, has_backward=False), values["input"].lengths
    manner = (axis_in(shape, AXIS, values),), _OPERATIONS[values["ReduceCalculationOp"]], bool(values[NAN.long])
    return Parsed((ReduceCalculation(BASE_ARGS[base_arg], pass_name, shape, *manner),))


def _shape(line: Logged) -> list[str]:
    """The default, with axes of length 1 in front where it has too few."""
    missing = next((axis - 2 for axis in range(3, MOST_AXES) if line.value("-R") == str(axis)), 0)
    line.add(f"-X {'1x' * missing}{FLAGS['input'].default}" * bool(missing))
    return ["the log leaves out the shape; assumed the driver's default"]


_LOG_FORM = LogForm("-F -N -R -O", repairs=[respelt({"-n": "-N"}), _shape])
_SWEEP_FORM = SweepForm(first_length("input"))
OP = Op(ReduceCalculation.op, BASE_ARGS, FLAGS, parse, [FORWARD], _LOG_FORM, sweep_form=_SWEEP_FORM)
