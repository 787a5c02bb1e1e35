"""The original's tensor flags: lengths, and then perhaps strides or a layout."""

import re
from typing import NamedTuple

from mdriver.core.tensor import MOST_AXES

_NUMBERS = r"[0-9]{1,19}(?:x[0-9]{1,19})*"


class Descriptor(NamedTuple):
    lengths: tuple[int, ...]
    suffix: str = ""  # what follows the comma

    @property
    def layout(self) -> str:
        return self.suffix.upper() if self.suffix.isalpha() else ""

    @property
    def strides(self) -> tuple[int, ...]:
        return _numbers(self.suffix) if self.suffix and not self.layout else ()


def read_descriptor(text: str, example: str) -> Descriptor:
    found = re.fullmatch(rf"({_NUMBERS})(?:,({_NUMBERS}|[A-Za-z]+))?", text)
    if not found:
        raise ValueError(f"lengths joined by x, as in {example}")
    descriptor = Descriptor(_numbers(found[1]), found[2] or "")
    if len(descriptor.lengths) > MOST_AXES:
        raise ValueError(f"a shape of at most {MOST_AXES} axes")
    if 0 in descriptor.lengths:
        raise ValueError("lengths of at least 1")
    if descriptor.suffix and len(descriptor.layout or descriptor.strides) != len(descriptor.lengths):
        raise ValueError("followed by one stride or layout letter for each axis")
    return descriptor


def joined(numbers: tuple[int, ...]) -> str:
    return "x".join(map(str, numbers))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("x")))
