"""Group normalisation: a row is one sample's group of channels."""

from collections.abc import Iterator

from mdriver.base.errors import UsageError
from mdriver.core.flags import POSITIVE, FlagTable, Values, integer, size_flag
from mdriver.core.log_form import LogForm, Logged
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, whole_flag
from mdriver.ops.lib import norm_flags
from mdriver.ops.lib.layer import FORWARD_ONLY
from mdriver.ops.lib.norm_flags import Shape

_OP = "groupnorm"
BASE_ARGS = norm_flags.base_args(_OP)
FLAGS = FlagTable(
    FORWARD_ONLY,
    size_flag("batchsize", "n", "32", POSITIVE, "N"),
    size_flag("in_channels", "c", "32", POSITIVE, "C"),
    size_flag("in_d", "D", "14", integer(0), "D; 0 leaves the axis out", least=0),
    size_flag("in_h", "H", "14", integer(0), "H; 0 leaves out H and D"),
    size_flag("in_w", "W", "14", POSITIVE, "W"),
    size_flag("num_groups", "g", "4", POSITIVE, "groups of adjacent channels"),
    *norm_flags.common_flags(_OP),
)


def parse(base_arg: str, values: Values) -> Parsed:
    shape, groups = _shape(base_arg, values), values["num_groups"]
    if (channels := shape.lengths[1]) % groups:
        raise UsageError(f"the {groups} groups of -g (--num_groups) do not divide the {channels} channels of -c")
    return norm_flags.parsed(_OP, base_arg, values, shape, axis=1, has_backward=False, groups=groups)


def _shape(base_arg: str, values: Values) -> Shape:
    n, c, d, h, w = (values[name] for name in ("batchsize", "in_channels", "in_d", "in_h", "in_w"))
    lengths = (n, c, w) if not h else (n, c, d, h, w) if d else (n, c, h, w)
    axes = ("W", "HW", "DHW")[len(lengths) - 3]
    absent = [axis for axis in axes if f"in_{axis.lower()}" not in values.given]
    if not (absent and {"batchsize", "in_channels"} <= values.given):
        return Shape(lengths)
    if base_arg == "groupnormfp32" and len(lengths) == 5:  # only a log has this name
        logged = norm_flags.logged_shape(values).lengths
        return Shape(logged if len(logged) > 2 else (*logged, 1))
    # The 16-bit names are typed as well as logged, and what the original accepts keeps its meaning.
    remedy = " ".join(f"-{axis} {int(axis == 'W')}" for axis in absent)
    note = (
        f"Note: as in the original, an absent axis has length 14, so the shape is {'x'.join(map(str, lengths))}. "
        f"To do without, as a logged line means to, add {remedy}."
    )
    return Shape(lengths, (note,))


def _absent_axes(line: Logged) -> Iterator[str]:
    if added := " ".join(flags for flags in ("-D 0", "-H 0", "-W 1") if line.value(flags[:2]) is None):
        line.add(added)
        yield f"an axis that is absent from a log does not exist, but would get a default; added {added}"


def _implied_axes(values: Values, base_arg: str) -> dict[str, str]:
    absent = {name: text for name, text in (("in_d", "0"), ("in_h", "0"), ("in_w", "1")) if name not in values.given}
    return absent if _shape(base_arg, values).lengths != _shape(_OP, values).lengths else {}


_SWEEP_FORM = SweepForm(whole_flag("batchsize"), implied=_implied_axes)
_LOG_FORM = LogForm("-g -F", repairs=[_absent_axes, norm_flags.UNLOGGED_EPSILON])
OP = Op(
    _OP,
    BASE_ARGS,
    FLAGS,
    parse,
    [FORWARD],
    _LOG_FORM,
    unsupported=["groupnormfp64"],
    shares="norm",
    sweep_form=_SWEEP_FORM,
)
