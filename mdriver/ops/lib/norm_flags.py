"""The flags that the layer-norm family shares, and the forms in which a shape can be given."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mdriver.base.errors import UsageError
from mdriver.core.flags import ANY_INTEGER, POSITIVE, Flag, Values, integer, optional, parameter, real, size_flag
from mdriver.core.log_form import left_out
from mdriver.core.problem import Parsed
from mdriver.core.tensor import FP32, DType
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import read_descriptor
from mdriver.ops.lib.norm import DEFAULT_EPSILON, PLAIN_MODE, Norm

_LOGGED_LETTERS = {"batchsize": "n", "in_channels": "c", "in_d": "D", "in_h": "H", "in_w": "W"}


class Shape(NamedTuple):
    lengths: tuple[int, ...]
    notes: tuple[str, ...] = ()
    logged: bool = False


def _read_shape(text: str) -> Shape:
    lengths, suffix = read_descriptor(text, "32x512x768")
    note = f"Note: the suffix ,{suffix} of -X (--input) has no effect, as in the original; the tensor is packed."
    return Shape(lengths, (note,) if suffix else ())


def _read_epsilon(text: str) -> float:
    if (value := real(text)) < 0:
        raise ValueError("at least 0")
    if 0 < value < FP32.tiny:
        raise ValueError("0 or at least 1.2e-38, since GPUs may take less for 0")
    return value


INPUT = size_flag("input", "X", "100x3x32x32", _read_shape, "the shape of x")
AXIS = parameter("normalized_dim", "o", "3", ANY_INTEGER, "the first axis of a row, counted from 0")
UNLOGGED_EPSILON = left_out("eps", DEFAULT_EPSILON)
THREADED = layer.threaded_flag("u")
LOGGED_SHAPE = tuple(
    size_flag(name, letter, "", optional(POSITIVE), f"in logs, {what}")
    for (name, letter), what in zip(
        _LOGGED_LETTERS.items(),
        ("the first axis", "the second axis", "the third of five axes", "the last axis but one", "the last axis"),
        strict=True,
    )
)


def base_args(op: str) -> dict[str, DType]:
    """With the name that only logs have."""
    return {**layer.base_args(op), f"{op}fp32": FP32}


def common_flags(op: str, affine_by_default: bool = False) -> tuple[Flag, ...]:
    plain = PLAIN_MODE[op]
    parameters = "a weight" if op == "t5layernorm" else "a weight and a bias"
    mode_help = f"{plain} plain, {plain + 1} with {parameters}"
    return (
        parameter("mode", "m", str(plain + affine_by_default), integer(plain, plain + 1), mode_help),
        parameter("eps", "e", DEFAULT_EPSILON, _read_epsilon, "added under the root"),
        THREADED,
        *layer.running_flags(),
    )


def logged_shape(values: Values) -> Shape:
    """An absent flag is an absent axis."""
    given = {letter: values[name] for name, letter in _LOGGED_LETTERS.items() if name in values.given}
    if "".join(given) not in ("nc", "ncW", "ncHW", "ncDHW"):
        forms = "-n -c, -n -c -W, -n -c -H -W or -n -c -D -H -W"
        raise UsageError(f"a logged shape has the flags {forms}, not only {' '.join(f'-{letter}' for letter in given)}")
    for letter, length in given.items():
        if not length:
            raise UsageError(f"-{letter} must be at least 1 in a logged shape, where an absent axis has no flag")
    return Shape(tuple(given.values()), logged=True)


def input_or_logged_shape(values: Values) -> Shape:
    logged = [f"-{letter}" for name, letter in _LOGGED_LETTERS.items() if name in values.given]
    if logged and INPUT.long in values.given:
        raise two_shapes("--input", logged)
    shape: Shape = logged_shape(values) if logged else values[INPUT.long]
    return shape


def two_shapes(one: str, others: Iterable[str]) -> UsageError:
    return UsageError(f"{one} and {' '.join(others)} are two ways to give the shape: use one of them")


def first_axis(values: Values, shape: Shape) -> tuple[int, tuple[str, ...]]:
    """With a note where it had to be assumed."""
    rank, axis, given = len(shape.lengths), values[AXIS.long], AXIS.long in values.given
    if shape.logged and not given:
        return rank - 1, (f"Note: a log does not say which axes were normalised; assuming the last (-o {rank - 1}).",)
    if not 0 <= axis < rank:
        told = f"-o {axis}" if given else f"-o is {axis} by default, which"
        raise UsageError(
            f"normalized_dim out of range: {told} is no axis of a {rank}-D shape; the last is -o {rank - 1}"
        )
    return axis, ()


def parsed(
    op: str,
    base_arg: str,
    values: Values,
    shape: Shape,
    axis: int,
    notes: Sequence[str] = (),
    *,
    has_backward: bool,
    channels_last: bool = False,
    groups: int = 0,
) -> Parsed:
    passes = layer.passes(op, values, has_backward=has_backward)
    dtype, affine = base_args(op)[base_arg], values["mode"] != PLAIN_MODE[op]
    problems = (
        Norm(op, dtype, name, shape.lengths, axis, affine, values["eps"], channels_last, groups) for name in passes
    )
    return Parsed(tuple(problems), (*shape.notes, *notes))
