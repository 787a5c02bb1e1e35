"""Layer normalisation. Its shape comes in three forms: today's flags, 2024's --input, and that of logs."""

from dataclasses import replace

from mdriver.base.errors import UsageError
from mdriver.core.driver_form import DriverForm
from mdriver.core.flags import POSITIVE, FlagTable, Values, integer, one_of, parameter, size_flag
from mdriver.core.log_form import LogForm
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, at_rank, first_length
from mdriver.ops.lib import norm_flags
from mdriver.ops.lib.layer import BOTH_PASSES
from mdriver.ops.lib.norm import Norm
from mdriver.ops.lib.norm_flags import AXIS, INPUT, LOGGED_SHAPE, Shape

_OP = "layernorm"
_RANKS = {"NW": 2, "NCHW": 4, "NHWC": 4, "NCDHW": 5, "NDHWC": 5}

BASE_ARGS = norm_flags.base_args(_OP)
FLAGS = FlagTable(
    BOTH_PASSES,
    size_flag("in_n", "N", "100", POSITIVE, "N"),
    size_flag("in_c", "C", "3", integer(0), "C; 0 with -H 0 gives the shape N x W"),
    size_flag("in_d", "D", "0", integer(0), "D; 0 leaves the axis out", least=0),
    size_flag("in_h", "H", "32", integer(0), "H"),
    size_flag("in_w", "W", "32", POSITIVE, "W"),
    parameter(
        "layout", "L", "", one_of(*_RANKS), "NCHW or NHWC, NCDHW or NDHWC, or NW; by default channels come first"
    ),
    AXIS,
    replace(INPUT, help="the shape at any rank, in place of -N -C -D -H -W"),
    *LOGGED_SHAPE[:2],
    *norm_flags.common_flags(_OP),
)


def parse(base_arg: str, values: Values) -> Parsed:
    shape, layout = _shape(values), values["layout"]
    if layout and _RANKS[layout] != len(shape.lengths):
        raise UsageError(f"--layout {layout} is for a {_RANKS[layout]}-D shape, and this one is {len(shape.lengths)}-D")
    axis, notes = norm_flags.first_axis(values, shape)
    last = layout.endswith("C")
    return norm_flags.parsed(_OP, base_arg, values, shape, axis, notes, has_backward=True, channels_last=last)


def _shape(values: Values) -> Shape:
    if not values.given & {INPUT.long, "batchsize", "in_channels"}:
        return Shape(_lengths(*(values[f"in_{axis}"] for axis in "ncdhw")))
    if capitals := [f"-{axis.upper()}" for axis in "nc" if f"in_{axis}" in values.given]:
        raise norm_flags.two_shapes("--input" if INPUT.long in values.given else "the -n -c of logs", capitals)
    return norm_flags.input_or_logged_shape(values)


def _lengths(n: int, c: int, d: int, h: int, w: int) -> tuple[int, ...]:
    if c and h:
        return (n, c, d, h, w) if d else (n, c, h, w)
    if c or d or h:
        raise UsageError(
            f"Invalid tensor sizes: -C {c} -D {d} -H {h}. -C and -H can be 0 only together and without -D, "
            "for the shape N x W; for three axes use --input"
        )
    return n, w


def _as_in_2024(problem: Norm) -> list[str]:
    return [problem.command_with(problem.input_flag)]


def _with_layout(values: Values, layout: str) -> dict[str, str]:
    """A shape that is given at any rank need not have channels."""
    rank = len(_shape(values).lengths)
    has_channels = values["layout"] or not values.given & {INPUT.long, "batchsize", "in_channels"}
    return {"layout": at_rank(layout, rank == 5)} if has_channels and rank > 3 else {}


_DRIVER_FORM = DriverForm(newer_passes=("bwd",), spellings=_as_in_2024)
_LOG_FORM = LogForm("-m -F", repairs=[norm_flags.UNLOGGED_EPSILON])
_SWEEP_FORM = SweepForm(first_length("in_n", "input", "batchsize"), _with_layout)
OP = Op(
    _OP, BASE_ARGS, FLAGS, parse, log_form=_LOG_FORM, shares="norm", driver_form=_DRIVER_FORM, sweep_form=_SWEEP_FORM
)
