"""Layer normalisation of the sum of two tensors."""

from mdriver.core.flags import FlagTable, Values
from mdriver.core.log_form import LogForm
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.ops.lib import norm_flags
from mdriver.ops.lib.layer import FORWARD_ONLY
from mdriver.ops.lib.norm_flags import AXIS, INPUT, LOGGED_SHAPE

_OP = "addlayernorm"
BASE_ARGS = norm_flags.base_args(_OP)
FLAGS = FlagTable(FORWARD_ONLY, INPUT, AXIS, *LOGGED_SHAPE, *norm_flags.common_flags(_OP))


def parse(base_arg: str, values: Values) -> Parsed:
    shape = norm_flags.input_or_logged_shape(values)
    axis, notes = norm_flags.first_axis(values, shape)
    return norm_flags.parsed(_OP, base_arg, values, shape, axis, notes, has_backward=False)


_LOG_FORM = LogForm("-m -F", repairs=[norm_flags.UNLOGGED_EPSILON])
_SWEEP_FORM = SweepForm(first_length("input", "batchsize"))
OP = Op(_OP, BASE_ARGS, FLAGS, parse, [FORWARD], _LOG_FORM, shares="norm", sweep_form=_SWEEP_FORM)
