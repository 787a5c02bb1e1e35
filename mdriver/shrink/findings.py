"""What the runs next to the final line have shown, in words. Nothing here runs anything, or infers a run's result."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdriver.base.status import Status
from mdriver.core.tensor import Tensor
from mdriver.shrink.evidence import Evidence, Observation, Verdict
from mdriver.shrink.failure import Failure
from mdriver.shrink.line import Line
from mdriver.shrink.space import Size, Space

_WORTH_COUNTING = 1 << 12  # elements
_INDEX_BITS = (31, 32)
_NEAR = 0.75  # of the failing size, which must pass before a limit is named
_CONTRASTS = (Verdict.PASSES, Verdict.FAILS_OTHERWISE)


def nearest_below(line: Line, size: Size, space: Space, evidence: Evidence) -> Observation | None:
    """Among the lines that differ in this size alone, and have run without the same failure."""
    lower = {value for seen in evidence.lines() if (value := size.value_in(seen)) < size.value_in(line)}
    lines = (space.resized(line, {size: value}) for value in sorted({size.least, *lower}, reverse=True))
    return next(filter(None, (_contrast(one, evidence) for one in lines)), None)


def _contrast(line: Line | None, evidence: Evidence, verdicts: Sequence[Verdict] = _CONTRASTS) -> Observation | None:
    seen = evidence.telling(line) if line else None
    if not (line and seen and seen.verdict in verdicts):
        return None
    return replace(seen, line=line)  # in the spelling that was asked for


class Findings:
    def __init__(self, line: Line, space: Space, evidence: Evidence) -> None:
        self._line, self._space, self._evidence = line, space, evidence
        self._told = {space.key(line)}  # one run can be reached in several ways
        self._smaller: dict[Size, Observation] = {}

    def sentences(self) -> list[str]:
        line, space = self._line, self._space
        sentences = [*filter(None, map(self._on_size, space.every_size(line))), *self._on_lists(), *self._on_options()]
        passing = (seen.line for seen in self._smaller.values() if seen.verdict is Verdict.PASSES)
        return sentences + _on_elements(space.problem(line).tensors, [space.problem(one).tensors for one in passing])

    def _on_size(self, size: Size) -> str | None:
        line, space, evidence = self._line, self._space, self._evidence
        if size.value_in(line) <= size.least:
            above = (_contrast(one, evidence, (Verdict.PASSES,)) for one in space.raised(line, size))
            return self._beside(next(filter(None, above), None))
        if seen := nearest_below(line, size, space, evidence):
            self._smaller[size] = seen
            return self._beside(seen)
        return self._beside(_contrast(space.next_below(line, size), evidence, (Verdict.REFUSED,)))

    def _on_lists(self) -> Iterator[str]:
        """On the last entry of each, which may be a layout or strides."""
        for token in self._line.tokens:
            rest, comma, _ = self._line.text_of(token).rpartition(",")
            if comma and (shorter := self._space.valid(self._line.having(token, rest))):
                yield from filter(None, [self._beside(_contrast(shorter, self._evidence))])

    def _on_options(self) -> Iterator[str]:
        line, space = self._line, self._space
        bounded = {size.token for size in self._smaller}  # which says more than their default would
        for tokens in filter(bounded.isdisjoint, space.option_groups(line)):
            plainer, without = space.at_default(line, tokens), f"without {shlex.join(line.words_of(*tokens))}"
            if (seen := _contrast(plainer, self._evidence)) and self._is_news(seen):
                yield self._outcome(seen, without)
            elif plainer and self._fails_where_the_line_passes(plainer):
                yield f"{without} it also fails at a size that passes with it, which suggests another fault"

    def _fails_where_the_line_passes(self, other: Line) -> bool:
        passing = ((size, seen) for size, seen in self._smaller.items() if seen.verdict is Verdict.PASSES)
        there = (self._space.resized(other, {size: size.value_in(seen.line)}) for size, seen in passing)
        return any(_contrast(line, self._evidence, (Verdict.FAILS,)) for line in there)

    def _is_news(self, seen: Observation) -> bool:
        is_news = self._space.key(seen.line) not in self._told
        self._told.add(self._space.key(seen.line))
        return is_news

    def _beside(self, seen: Observation | None) -> str | None:
        if not (seen and self._is_news(seen)):
            return None
        line, other = self._line, seen.line
        shown = (*self._space.tidy(line).tokens, *self._space.tidy(other).tokens)
        tokens = [token for token in line.tokens if token in shown and line.text_of(token) != other.text_of(token)]
        there, here = (shlex.join(one.words_of(*tokens)) for one in (other, line))
        return f"{self._outcome(seen, f'at {there}')}, fails at {here}"

    def _outcome(self, seen: Observation, where: str) -> str:
        if seen.verdict is Verdict.REFUSED:
            return f"does not run {where}"
        if seen.verdict is Verdict.FAILS_OTHERWISE:
            return f"fails in another way {where} ({Failure.of(seen.record)})"
        runs = f" ({len(self._evidence.of(seen.line))} runs)" * (self._evidence.tries > 1)
        return f"{'passes' if seen.record.status is Status.PASSED else 'runs'} {where}{runs}"


def _on_elements(tensors: Sequence[Tensor], passing: Sequence[Sequence[Tensor]]) -> list[str]:
    """On the tensor that is smaller wherever the problem passes, and best on one that has just outgrown an index."""
    found = []
    for tensor in tensors:
        there = [other.extent for others in passing for other in others if other.name == tensor.name]
        if tensor.extent >= _WORTH_COUNTING and there and max(there) < tensor.extent:
            power = _power_between(max(there), tensor.extent, tensor.dtype.size)
            sentence = f"{tensor.name} has {tensor.extent} elements, and at most {max(there)} at those smaller sizes"
            found.append(("32-bit" in power, bool(power), tensor.extent, sentence + power))
    return [max(found, key=lambda one: one[:3])[-1]] if found else []


def _power_between(passing: int, failing: int, element_bytes: int) -> str:
    if passing < _NEAR * failing:
        return ""
    for unit, factor in (("elements", 1), ("bytes", element_bytes)):
        for bits in _INDEX_BITS:
            if passing * factor <= 1 << bits <= failing * factor:
                return f": the limit is near 2^{bits} {unit}, which suggests that a 32-bit index overflows"
    bits = failing.bit_length() - 1
    return f": the limit is near 2^{bits} elements" if passing <= 1 << bits else ""
