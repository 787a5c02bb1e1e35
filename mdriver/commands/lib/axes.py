"""The argument of `--vary`: what varies, and through which values."""

import itertools
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from mdriver.base.errors import UsageError, suggest
from mdriver.core.flags import NUMBER

TYPE, LAYOUT, BATCH = COMMON_NAMES = "type", "layout", "batch"
MOST_POINTS = 10_000
# What a base argument ends in, by the names that users know.
TYPE_SUFFIXES = {
    **dict.fromkeys(("fp32", "float32", "float"), ""),
    **dict.fromkeys(("fp16", "float16", "half"), "fp16"),
    **dict.fromkeys(("bf16", "bfp16", "bfloat16"), "bfp16"),
    **dict.fromkeys(("fp64", "float64", "double"), "fp64"),
    **dict.fromkeys(("bf8", "bfp8"), "bfp8"),
    "fp8": "fp8",
    "int8": "int8",
}
_LAYOUTS = ("NCHW", "NHWC", "CHWN", "NCDHW", "NDHWC")
_RANGE = re.compile(r"(-?[0-9]{1,18}):(-?[0-9]{1,18})(?::([x*+]?)([0-9]{1,18}))?")
_FORMS = "n=1,2,4, n=1:64:x2 or k=64:256:+64"


class Axis(NamedTuple):
    names: tuple[str, ...]  # which move together
    values: tuple[str, ...]

    def __str__(self) -> str:
        return "+".join(self.names)


def read_axis(text: str) -> Axis:
    try:
        left, _, right = text.partition("=")
        names = tuple(name.strip().lstrip("-") for name in left.split("+"))
        if not (all(names) and right.strip()):
            raise ValueError(f"it must be NAME=VALUES, as in {_FORMS}")
        items = [item.strip() for item in right.rstrip(",; ").split(";" if ";" in right else ",")]
        if not all(items):
            raise ValueError("one of its values is empty")
        values = list(itertools.islice(itertools.chain.from_iterable(map(_expanded, items)), MOST_POINTS + 1))
        if len(values) > MOST_POINTS:
            raise ValueError(f"it has more values than a sweep's limit of {MOST_POINTS:,} points")
        distinct: dict[object, str] = {}
        for value in (_checked(names, value) for value in values):
            distinct.setdefault(_meaning(names, value), value)
        return Axis(names, tuple(distinct.values()))
    except ValueError as error:
        raise UsageError(f"--vary {text:.200}: {error}") from error


def _expanded(item: str) -> Iterable[str]:
    if ":" not in item:
        return [item]
    if not (found := _RANGE.fullmatch(item)):
        raise ValueError(f"{item} is no range of whole numbers, as in {_FORMS}")
    first, last, step, multiplies = int(found[1]), int(found[2]), int(found[4] or 1), found[3] in ("x", "*")
    if last < first:
        raise ValueError(f"the range {item} ends below its start")
    if (first * step if multiplies else first + step) <= first or step == 0:
        raise ValueError(f"the range {item} never advances")
    return map(str, _geometric(first, last, step) if multiplies else range(first, last + 1, step))


def _geometric(value: int, last: int, factor: int) -> Iterator[int]:
    while value <= last:
        yield value
        value *= factor


def _meaning(names: tuple[str, ...], value: str) -> object:
    """Equal for two spellings of one value."""
    if TYPE in names:
        return TYPE_SUFFIXES[value]
    try:
        return Decimal(value) if NUMBER.fullmatch(value) else value
    except InvalidOperation:  # an exponent beyond any number's, which its flag will refuse
        return value


def _checked(names: tuple[str, ...], value: str) -> str:
    if TYPE in names and (value := value.lower()) not in TYPE_SUFFIXES:
        hint = suggest(value, TYPE_SUFFIXES) or "; the usual ones are fp32, fp16 and bf16"
        raise ValueError(f"{value!r} is no type{hint}")
    if LAYOUT in names and (value := value.upper()) not in _LAYOUTS:
        raise ValueError(f"{value!r} is none of the layouts {', '.join(_LAYOUTS)}")
    if BATCH in names and not re.fullmatch(r"[0-9]{1,18}", value):
        raise ValueError(f"a batch is a whole number, not {value!r}")
    return value
