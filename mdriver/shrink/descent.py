"""Lowers sizes and drops options for as long as the failure stays."""

import math
from collections.abc import Iterable, Iterator

from mdriver.shrink.evidence import Evidence, Verdict
from mdriver.shrink.findings import nearest_below
from mdriver.shrink.line import Line
from mdriver.shrink.space import Size, Space

LARGE = 1 << 18  # elements, from which runs are spared: a size is then taken to have one threshold
HUGE = 1 << 28  # and from which that threshold is not sought exactly
_SHARE_OF_LIMIT = 1 / 30  # a run that takes longer counts as huge
_RESOLUTION = 64  # a huge problem's sizes end within one part in so many


class Descent:
    def __init__(self, line: Line, space: Space, evidence: Evidence, limit_s: float) -> None:
        self._space, self._evidence, self._slow_s = space, evidence, limit_s * _SHARE_OF_LIMIT
        self.line = line
        self.failing: list[Line] = []  # each line that it has moved to
        self._searched: set[Size] = set()

    def fails(self, line: Line | None) -> bool:
        """If so, the descent goes on from there."""
        if not line or self._evidence.verdict(line) is not Verdict.FAILS:
            return False
        self.line = line
        self.failing.append(line)
        return True

    def start_again(self, line: Line, failing: list[Line]) -> None:
        self.line, self.failing = line, failing
        self._searched.clear()

    def _any_fails(self, lines: Iterable[Line | None]) -> bool:
        return any(self.fails(line) for line in lines if line != self.line)

    @property
    def is_huge(self) -> bool:
        seen = self._evidence.telling(self.line)
        return self._space.elements(self.line) >= HUGE or bool(seen and seen.seconds > self._slow_s)

    @property
    def is_large(self) -> bool:
        return self._space.elements(self.line) >= LARGE or self.is_huge

    def to_the_end(self) -> None:
        """Its last round changes nothing, and so has tried every neighbour of the final line."""
        before = None
        while self.line != before:
            before = self.line
            self.take_long_steps()
            for size in self._space.sizes(self.line):
                self.lower(size)
            self._lower_together()
            self._reset_options()

    def take_long_steps(self) -> None:
        """Most sizes have no part in a failure, and these runs are far smaller than the line's own."""
        space = self._space
        while self._any_fails(space.shorter_lists(self.line)):
            pass
        self._any_fails([space.smallest(self.line)])
        for size in space.sizes(self.line):
            self.fails(space.lowered(self.line, size, size.least))

    def lower(self, size: Size) -> None:
        if self.is_large:
            self._lower_sparingly(size)
        elif size not in self._searched or self._any_fails(self._nearby(size)):
            # From below, as small runs are quick, and a hang costs only where it fails.
            targets = sorted({size.least + 1, 3, *(1 << bit for bit in range(size.value_in(self.line).bit_length()))})
            self._any_fails(self._space.lowered(self.line, size, target) for target in targets)
            self._bisect(size)
            self._any_fails(self._space.lowered(self.line, size, size.value_in(self.line) // by) for by in (7, 5, 3))
            self._any_fails(self._nearby(size))
        self._searched.add(size)

    def _nearby(self, size: Size) -> Iterator[Line | None]:
        """And further down for as long as the solver refuses them."""
        for bit in range(size.value_in(self.line).bit_length()):
            if bit > 2 and nearest_below(self.line, size, self._space, self._evidence):
                return
            yield self._space.next_below(self.line, size, 1 << bit)

    def _bisect(self, size: Size) -> None:
        """By steps that are powers of two, so that an odd size stays odd, and a multiple of 8 a multiple of 8."""
        for bit in reversed(range((size.value_in(self.line) - size.least).bit_length())):
            if 1 << bit >= self._resolution(size) and (target := size.value_in(self.line) - (1 << bit)) >= size.least:
                self.fails(self._space.lowered(self.line, size, target))

    def _resolution(self, size: Size) -> int:
        return max(1, size.value_in(self.line) // _RESOLUTION) if self.is_huge else 1

    def _lower_sparingly(self, size: Size) -> None:
        """Once one size has come down to a limit on the elements, one run shows that another can go no lower."""
        if self._searched and self._passes_just_below(size):
            return
        start = self.line
        while self._any_fails(self._past_powers_of_two(size)):
            pass
        for _ in range(2 * (self.line != start)):  # the limit may be that very power, which may fail too
            self.fails(self._space.next_below(self.line, size))
        if not self._passes_just_below(size):
            self._bisect(size)

    def _passes_just_below(self, size: Size) -> bool:
        resolution, known = self._resolution(size), nearest_below(self.line, size, self._space, self._evidence)
        if known and size.value_in(self.line) - size.value_in(known.line) <= resolution:
            return True
        below = self._space.next_below(self.line, size, resolution)
        return not below or (not self.fails(below) and self._evidence.verdict(below) is not Verdict.REFUSED)

    def _past_powers_of_two(self, size: Size) -> Iterator[Line | None]:
        """The least values at which the largest tensor has more than 2^k elements, for a few k, the lowest first."""
        space, line = self._space, self.line
        top = (space.elements(line) - 1).bit_length() - 1
        for exponent in (top - down for down in (16, 8, 4, 2, 1, 0) if down < top):
            low, high = size.least, size.value_in(line)
            while low < high:
                lower = space.lowered(line, size, middle := (low + high) // 2)
                is_past = not lower or space.elements(lower) > 1 << exponent
                low, high = (low, middle) if is_past else (middle + 1, high)
            yield space.lowered(line, size, low)

    def _lower_together(self) -> None:
        """For a failure that needs a square image, say, or as many groups as channels."""
        space = self._space
        for size in reversed(space.sizes(self.line)):
            for most in (1, math.inf):  # times its value
                while (scaled := self._multiples(size, most)) and self._any_fails(self._scaled_down(size, scaled)):
                    pass

    def _multiples(self, size: Size, most: float) -> list[Size]:
        value = size.value_in(self.line)
        others = (one for one in self._space.sizes(self.line) if one != size and value > max(size.least, 1))
        return [
            one for one in others if not one.value_in(self.line) % value and one.value_in(self.line) <= most * value
        ]

    def _scaled_down(self, size: Size, scaled: list[Size]) -> Iterator[Line | None]:
        space, line, value = self._space, self.line, size.value_in(self.line)
        if self.is_large and space.next_below(line, size):
            return
        yield from (space.lowered(line, size, target, scaled) for target in (1, 2, value // 2, value - value // 4))
        yield from (space.next_below(line, size, distance, scaled) for distance in (1, 2))

    def _reset_options(self) -> None:
        space, plainest = self._space, self.line
        for token in space.options(plainest):
            plainest = space.at_default(plainest, [token]) or plainest
        self._try_options(plainest)
        for tokens in space.option_groups(self.line):
            self._try_options(space.at_default(self.line, tokens))
        for token in space.options(self.line):
            if not (self.is_large or space.at_default(self.line, [token])):
                self._try_options(space.with_room_for_default(self.line, token))

    def _try_options(self, other: Line | None) -> None:
        """Not if they also fail where the present ones pass: a kernel for one mode or layout is wrong in all others."""
        space, verdict = self._space, self._evidence.verdict
        if not other or other == self.line or verdict(other) is not Verdict.FAILS:
            return
        for size in space.sizes(other):
            below = space.next_below(other, size, self._resolution(size))
            if below and verdict(below) is Verdict.FAILS:
                present = space.resized(self.line, {size: size.value_in(below)})
                if present and verdict(present) is Verdict.PASSES:
                    return
        self.fails(other)
