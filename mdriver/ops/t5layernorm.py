"""RMS normalisation along the last axis."""

from mdriver.base.errors import UsageError
from mdriver.core.flags import FlagTable, Values
from mdriver.core.log_form import LogForm, left_out
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.ops.lib import norm_flags
from mdriver.ops.lib.layer import BOTH_PASSES
from mdriver.ops.lib.norm_flags import INPUT, LOGGED_SHAPE

_OP = "t5layernorm"
BASE_ARGS = norm_flags.base_args(_OP)
FLAGS = FlagTable(BOTH_PASSES, INPUT, *LOGGED_SHAPE, *norm_flags.common_flags(_OP, affine_by_default=True))


def parse(base_arg: str, values: Values) -> Parsed:
    shape = norm_flags.input_or_logged_shape(values)
    if len(shape.lengths) < 2:
        raise UsageError(f"{INPUT} needs two or more axes, rows and their length; one row is 1x{shape.lengths[0]}")
    return norm_flags.parsed(_OP, base_arg, values, shape, len(shape.lengths) - 1, has_backward=True)


_DIRECTION = left_out("the direction, and says -F 1 of both", "forward", lambda line: line.value("-F") == "1")
_LOG_FORM = LogForm("-m -F", repairs=[norm_flags.UNLOGGED_EPSILON, _DIRECTION])
_SWEEP_FORM = SweepForm(first_length("input", "batchsize"))
OP = Op(_OP, BASE_ARGS, FLAGS, parse, log_form=_LOG_FORM, shares="norm", sweep_form=_SWEEP_FORM)
