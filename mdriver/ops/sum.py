"""reducecalculation's predecessor, which only sums, and has a flag for each axis."""

from dataclasses import dataclass

from mdriver.core.flags import POSITIVE, FlagTable, Values, integer, size_flag
from mdriver.core.log_form import LogForm, Logged, cut_off, respelt
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import BY_BATCHSIZE
from mdriver.ops.lib import layer
from mdriver.ops.lib.reduction import Operation
from mdriver.ops.lib.shapes import axis_in
from mdriver.ops.reducecalculation import AXIS, NAN, ReduceCalculation

_AXES = {"n": "batchsize", "c": "in_channels", "D": "in_d", "H": "in_h", "W": "in_w"}
_LETTERS_OF_RANK = ("", "n", "nW", "ncW", "ncHW", "ncDHW")


@dataclass(frozen=True)
class Sum(ReduceCalculation):
    op = "sum"

    def words(self) -> list[str]:
        lengths = dict(zip(_LETTERS_OF_RANK[len(self.shape)], self.shape, strict=True))
        shape = (f"-{letter} {lengths.get(letter, 0)}" for letter in _AXES)
        return [*shape, f"-R {self.axes[0]} -N {self.nan_counts_as_zero:d}"]


BASE_ARGS = layer.logged_base_args(Sum.op, bf16_suffix="bf16")
FLAGS = FlagTable(
    layer.FORWARD_ONLY,
    size_flag("batchsize", "n", "256", POSITIVE, "the first axis"),
    size_flag("in_channels", "c", "4", integer(0), "the second axis; 0 leaves only -n and -W"),
    size_flag("in_d", "D", "0", integer(0), "the depth; 0 leaves it out", least=0),
    size_flag("in_h", "H", "0", integer(0), "the height; 0 leaves it out, and the depth too", least=0),
    size_flag("in_w", "W", "8732", integer(0), "the last axis; 0 leaves only -n"),
    AXIS,
    NAN,
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    (pass_name,) = layer.passes(Sum.op, values, has_backward=False)
    letters = next(some for some in reversed(_LETTERS_OF_RANK) if all(values[_AXES[letter]] for letter in some))
    shape = tuple(values[_AXES[letter]] for letter in letters)
    manner = (axis_in(shape, AXIS, values),), Operation.SUM, bool(values[NAN.long])
    idle = (
        FLAGS[name] for letter, name in _AXES.items() if name in values.given and values[name] and letter not in letters
    )
    notes = (f"Note: {flag} has no effect, since the zeros leave only -{' -'.join(letters)}." for flag in idle)
    return Parsed((Sum(BASE_ARGS[base_arg], pass_name, shape, *manner),), tuple(notes))


def _shape_and_nan(line: Logged) -> list[str]:
    """A log has no flag for an absent axis, and -N as a second -n."""
    if [flag for flag, _ in line.pairs].count("-n") != 2:
        raise cut_off("it lacks its second -n")
    *lengths, nan = (value for flag, value in line.pairs if flag[1:] in _AXES)
    given = dict(zip(_LETTERS_OF_RANK[min(len(lengths), 5)], lengths, strict=False))
    shape = [(f"-{letter}", given.get(letter, "0")) for letter in _AXES]
    axis = int(len(lengths) > 1)
    line.pairs = [*shape, *(pair for pair in line.pairs if pair[0][1:] not in _AXES), ("-N", nan), ("-R", str(axis))]
    return [f"the log leaves out the axis; assumed -R {axis}"]


_LOG_FORM = LogForm("-n -F", repairs=[respelt({}), _shape_and_nan])
OP = Op(Sum.op, BASE_ARGS, FLAGS, parse, [FORWARD], _LOG_FORM, shares="reducecalculation", sweep_form=BY_BATCHSIZE)
