"""The search as a whole: it finds the cheapest way to the failure, descends, and confirms where that ends."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from mdriver.core.flags import ITER
from mdriver.core.probe import Probe
from mdriver.shrink.descent import LARGE, Descent
from mdriver.shrink.evidence import Evidence, Trials, Verdict
from mdriver.shrink.failure import Failure
from mdriver.shrink.findings import Findings
from mdriver.shrink.line import Line
from mdriver.shrink.space import Space

PROBES = "--probes"
_CONFIRMATIONS = 4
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
        descent = self._descent
        while self._begin():
            descent.to_the_end()
            if self._with_usual_effort():
                descent.to_the_end()
            if self._confirm():
                return self._look_upwards()

    def _begin(self) -> bool:
        """Smaller problems come first, as the original may take long."""
        descent, space = self._descent, self._space
        if not (self.line or space.files(descent.line)):
            descent.take_long_steps()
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

    def _with_usual_effort(self) -> bool:
        """A small problem can afford the calls and probes that were spared, and its line is then plainer."""
        descent, usual = self._descent, self._usual
        line = replace(descent.line, short_timeout=False)
        if not descent.is_large:
            line = line.without(ITER.token)
            if not self._failure.probe:
                line = line.having(PROBES, usual.text_of(PROBES)) if usual.text_of(PROBES) else line.without(PROBES)
        return line != descent.line and descent.fails(line)

    def _confirm(self) -> bool:
        """In a new process, as a user will run it. If it does not always fail, the passes so far prove little."""
        descent, evidence = self._descent, self._evidence
        line = descent.line
        if self._failure.is_hang and not line.short_timeout:  # it has just been waited for
            return True
        count = 1 if descent.is_huge or self._failure.is_hang else _CONFIRMATIONS
        fails = [evidence.run(line, in_new_process=not run) is Verdict.FAILS for run in range(count)]
        if all(fails) and (evidence.tries > 1 or self._count(line, Verdict.FAILS) == len(evidence.of(line))):
            return True
        if any(fails) or any(evidence.run(line) is Verdict.FAILS for _ in range(_TRIES)):
            was_known, evidence.tries = evidence.tries > 1, _TRIES
            descent.fails(self._repeating(line))
            return was_known and descent.line == line
        if evidence.isolated:  # it is too rare to be followed this far
            descent.failing = [one for one in descent.failing if self._space.key(one) != self._space.key(line)]
            evidence.forget(line)
            evidence.tries = _TRIES
        else:  # it took what earlier runs had left in the process
            evidence.forget(*evidence.lines())
            evidence.isolated = True
        descent.start_again(self.line or self._cheap)
        return False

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

    def findings(self) -> Iterator[str]:
        space, line = self._space, self.line
        if not line:
            return
        if space.files(line):
            yield "it needs your data, so the sizes stay"
        elif space.files(self._usual):
            yield "it fails on generated data too"
        yield from Findings(line, space, self._evidence).sentences()
        if (fails := self._count(line, Verdict.FAILS)) < (runs := len(self._evidence.of(line))):
            yield f"it is intermittent: this line failed so in {fails} of {runs} runs"
        if space.key(space.smallest(line)) == space.key(line) and not space.files(line):
            yield "every size is as small as this op allows"
