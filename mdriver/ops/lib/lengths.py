"""Flags that list a number for each step or each sample. A short list repeats its last entry."""

import itertools
import re
from collections.abc import Sequence

from mdriver.base.errors import UsageError
from mdriver.core.flags import Flag, Reader

MOST_LENGTHS = 2**20  # in a list, and as one of them


def length_list(least: int) -> Reader:
    def read(text: str) -> tuple[int, ...]:
        if not re.fullmatch(r"[+-]?[0-9]{1,19}([, ] *[+-]?[0-9]{1,19})*,?", text):
            raise ValueError("whole numbers joined by commas")
        numbers = tuple(map(int, text.replace(",", " ").split()))
        if min(numbers) < least or max(numbers) > MOST_LENGTHS:
            raise ValueError(f"numbers from {least} to {MOST_LENGTHS}")
        return numbers

    return read


def filled(numbers: tuple[int, ...], count: int) -> tuple[int, ...]:
    """Or cut."""
    return numbers[:count] + numbers[-1:] * (count - len(numbers))


def listed(numbers: Sequence[int]) -> str:
    """Without the repeats of the last."""
    count = len(numbers)
    while count > 1 and numbers[count - 2] == numbers[-1]:
        count -= 1
    return ",".join(map(str, numbers[:count]))


def refuse_rising(flag: Flag, numbers: Sequence[int], why: str) -> None:
    for place, (before, number) in enumerate(itertools.pairwise(numbers), start=2):
        if number > before:
            raise UsageError(f"{flag} rises from {before} to {number} at its entry {place}, but {why}")
