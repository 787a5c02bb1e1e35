"""RMS normalisation along the last axis."""

from mdriver.errors import UsageError
from mdriver.ops import norm_flags
from mdriver.ops.flags import FlagTable, Values
from mdriver.ops.layer import BOTH_PASSES
from mdriver.ops.norm_flags import INPUT, LOGGED_SHAPE
from mdriver.ops.problem import Parsed

_OP = "t5layernorm"
BASE_ARGS = norm_flags.base_args(_OP)
FLAGS = FlagTable(BOTH_PASSES, INPUT, *LOGGED_SHAPE, *norm_flags.common_flags(_OP, affine_by_default=True))


def parse(base_arg: str, values: Values) -> Parsed:
    shape = norm_flags.input_or_logged_shape(values)
    if len(shape.lengths) < 2:
        raise UsageError(f"{INPUT} needs two or more axes, rows and their length; one row is 1x{shape.lengths[0]}")
    return norm_flags.parsed(_OP, base_arg, values, shape, len(shape.lengths) - 1, has_backward=True)
