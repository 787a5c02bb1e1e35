"""The search as a whole: it finds the cheapest way to the failure, descends, and confirms where that ends."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from mdriver.core.flags import ITER
from mdriver.core.probe import Probe
from mdriver.shrink.descent import LARGE, Descent
from mdriver.shrink.evidence import Evidence, Trials, Verdict
from mdriver.shrink.failure import Failure
from mdriver.shrink.findings import Findings, nearest_below
from mdriver.shrink.line import Line
from mdriver.shrink.space import Space

PROBES = "--probes"
_FURTHER_RUNS = 2  # of the final line and of its neighbours
_TRIES = 6  # of each line, once the failure is known to come and go


class Search:
    def __init__(
        self,
        usual: Line,
        cheap: Line,
        failure: Failure,
        space: Space,
        trials: Trials,
        limit_s: float,
        check_time: Callable[[], None],
    ) -> None:
        """`usual` is the line that failed, and `cheap` the same with the least effort that may show the failure."""
        self._usual, self._cheap, self._failure, self._space = usual, cheap, failure, space
        self._evidence = Evidence(failure, space, trials, check_time)
        self._descent = Descent(cheap, space, self._evidence, limit_s)

    @property
    def runs(self) -> int:
        return self._evidence.runs

    @property
    def line(self) -> Line | None:
        """The smallest so far that has been seen to fail."""
        seen = (line for line in reversed(self._descent.failing) if self._count(line, Verdict.FAILS))
        return next(seen, None)

    @property
    def command(self) -> str | None:
        seen = self._evidence.telling(self.line) if self.line else None
        return seen.record.reproduce if seen else None

    def _count(self, line: Line, verdict: Verdict) -> int:
        return sum(seen.verdict is verdict for seen in self._evidence.of(line))

    def run(self) -> None:
        """It may be interrupted at any point."""
        while self._begin():
            self._descent.to_the_end()
            self._take_usual_effort()
            if self._descent.line.short_timeout:  # those runs were only slow, as where each new shape is compiled
                self._cheap = replace(self._cheap, short_timeout=False)
                self._descent.start_again(self._cheap, [])
            elif self._confirm():
                return self._look_upwards()

    def _begin(self) -> bool:
        """Smaller problems come first, as the original may take long."""
        descent, space = self._descent, self._space
        if not (self.line or space.files(descent.line)):
            descent.take_long_steps()
            if descent.is_huge and (sizes := space.sizes(descent.line)):
                descent.lower(sizes[0])
        if self.line:
            return True
        generated = [line.without(*space.files(line)) for line in (self._cheap, self._usual)]
        starts = [*generated, self._cheap, self._usual]
        if any(map(descent.fails, starts)):
            return True
        self._evidence.tries = _TRIES
        return any(descent.fails(self._repeating(line)) for line in starts)

    def _repeating(self, line: Line) -> Line:
        return line.having(PROBES, Probe.REPEAT) if line.text_of(PROBES) == "none" else line

    def _take_usual_effort(self) -> None:
        """A small problem can afford the calls and probes that were spared, and its line is then plainer."""
        descent, probes = self._descent, self._usual.text_of(PROBES)
        line = patient = replace(descent.line, short_timeout=False)
        if not descent.is_large:
            line = line.without(ITER.token)
            if not self._failure.probe:
                line = line.having(PROBES, probes) if probes else line.without(PROBES)
        if descent.line.short_timeout:  # so that one long wait also confirms it
            self._evidence.renew()
        if descent.fails(line) or descent.fails(patient):
            descent.to_the_end()

    def _confirm(self) -> bool:
        """Says whether the search is over. If a line does not always fail, the passes so far prove little."""
        descent, evidence, line = self._descent, self._evidence, self._descent.line
        if not self._fails_in_a_new_process(line):
            self._give_up(line)
            return False
        if self._is_steady(line) or (evidence.tries > 1 and descent.line == line):
            return True
        evidence.tries = _TRIES
        descent.fails(self._repeating(descent.line))
        return False

    def _fails_in_a_new_process(self, line: Line) -> bool:
        """As a user will run it."""
        failed = (seen for seen in self._evidence.of(line) if seen.verdict is Verdict.FAILS)
        if self._failure.is_hang and any(seen.in_new_process for seen in failed):
            return True
        self._evidence.renew()
        return any(self._evidence.run(line) is Verdict.FAILS for _ in range(_TRIES))

    def _is_steady(self, line: Line) -> bool:
        """Whether it fails again and again, and its neighbours never do."""
        space, evidence = self._space, self._evidence
        if not (self._descent.is_huge or self._failure.is_hang):
            for _ in range(_FURTHER_RUNS):
                evidence.run(line)
        nearest = (nearest_below(line, size, space, evidence) for size in space.sizes(line))
        passing = [seen.line for seen in nearest if seen and seen.verdict is Verdict.PASSES]
        again = [] if self._descent.is_large else passing * _FURTHER_RUNS
        always_fails = self._count(line, Verdict.FAILS) == len(evidence.of(line))
        return always_fails and not any(
            evidence.run(one) is Verdict.FAILS and self._descent.fails(one) for one in again
        )

    def _give_up(self, line: Line) -> None:
        evidence = self._evidence
        if evidence.isolated:  # the failure is too rare to be followed this far
            evidence.forget(line)
            evidence.tries = _TRIES
        else:  # it may have taken what earlier runs had left in the process
            evidence.forget(*evidence.lines())
            evidence.isolated = True
        left = [one for one in self._descent.failing if evidence.of(one)]
        self._descent.start_again(left[-1] if left else self._cheap, left)

    def _look_upwards(self) -> None:
        """A failure may need a size to be 0, or no multiple of 4. If none does, one run shows that."""
        space, verdict, line = self._space, self._evidence.verdict, self._descent.line
        if self._descent.is_large or self._failure.is_hang:
            return
        sizes, all_raised = space.least_sizes(line), line
        for size in sizes:
            small = [one for one in space.raised(all_raised, size) if space.elements(one) < LARGE]
            all_raised = small[-1] if small else all_raised
        if verdict(all_raised) is Verdict.FAILS:
            return
        for lines in (space.raised(line, size) for size in sizes):
            if lines and verdict(lines[-1]) is Verdict.PASSES:
                next(one for one in lines if verdict(one) is Verdict.PASSES)

    def _comes_and_goes(self) -> bool:
        return any(
            0 < self._count(line, Verdict.FAILS) < len(self._evidence.of(line)) for line in self._evidence.lines()
        )

    def findings(self) -> Iterator[str]:
        space, line = self._space, self.line
        if not line:
            return
        if space.files(line):
            yield "it needs your data, so the sizes stay"
        elif space.files(self._usual):
            yield "it fails on generated data too"
        yield from Findings(line, space, self._evidence).sentences()
        fails, runs = self._count(line, Verdict.FAILS), len(self._evidence.of(line))
        if fails < runs or self._comes_and_goes():
            yield f"it is intermittent, and this line failed in {fails} of {runs} runs"
        if space.key(space.smallest(line)) == space.key(line) and not space.files(line):
            yield "every size is as small as this op allows"
