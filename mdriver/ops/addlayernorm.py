"""Layer normalisation of the sum of two tensors."""

from mdriver.ops import norm_flags
from mdriver.ops.flags import FlagTable, Values
from mdriver.ops.layer import FORWARD_ONLY
from mdriver.ops.norm_flags import AXIS, INPUT, LOGGED_SHAPE
from mdriver.ops.problem import Parsed

_OP = "addlayernorm"
BASE_ARGS = norm_flags.base_args(_OP)
FLAGS = FlagTable(FORWARD_ONLY, INPUT, AXIS, *LOGGED_SHAPE, *norm_flags.common_flags(_OP))


def parse(base_arg: str, values: Values) -> Parsed:
    shape = norm_flags.input_or_logged_shape(values)
    axis, notes = norm_flags.first_axis(values, shape)
    return norm_flags.parsed(_OP, base_arg, values, shape, axis, notes, has_backward=False)
