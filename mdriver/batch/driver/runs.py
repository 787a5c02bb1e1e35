"""The runs of the driver that one command takes, given what its release lacks and gets wrong."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from mdriver.batch.driver.output import Output
from mdriver.batch.driver.process import Ended
from mdriver.batch.driver.request import DriverRequest
from mdriver.commands.lib.variables import FIND_MODE, GPU_REFERENCE, ONLY_SOLVER, solver_list
from mdriver.core.environment import is_off
from mdriver.core.flags import ITER, Purpose, last_value, pairs_of
from mdriver.harness.job import Job
from mdriver.harness.timing.noise import SURE_FROM, until_certain

_NOISE_LIMIT_S = 60.0  # each sample is a process
_NO_FIND_DB = "MIOPEN_DEBUG_DISABLE_FIND_DB"

Call = Callable[[Sequence[str], Mapping[str, str]], Ended]  # with these words, and these further variables


class Runs:
    """`checked` gives the verdicts, and `timed` the samples."""

    def __init__(self, request: DriverRequest, job: Job, call: Call) -> None:
        self._request, self._job, self._call, self._op = request, job, call, request.op
        self._passes = [problem.pass_name for problem in request.problems if problem.pass_name]
        self._only = solver_list(job.miopen_variables.get(ONLY_SOLVER, ""))
        # What an earlier Find has stored would outrank that variable.
        self.variables = {_NO_FIND_DB: "1"} if self._only and _NO_FIND_DB not in job.miopen_variables else {}
        self.notes: list[str] = []
        verifies_one_call = self._op.driver_form.verifies_one_call(job.problem)
        usual = ITER if verifies_one_call else self._op.flags[ITER.long]  # rnn's own would time a first call
        self._iterations = job.timing.iterations or int(usual.default)
        self._times_apart = job.checking.verify and self._iterations > 1 and verifies_one_call
        self._added = [*self._earlier_passes(), *self._effort()]
        self.words, self.checked = self._first_accepted()
        if self._needs_cpu_reference():
            self.variables[GPU_REFERENCE] = "0"
            self.checked = self._run(self.words)
        if not self._passes:
            self.checked.add_unfinished_pass(self._direction)
        self._leave_out_newer_passes()
        self.timed = [] if self._times_apart else [self.checked]
        if all(self.checked.verdict(name)[0].ok for name in self.checked.passes):
            self._sample()

    @property
    def _direction(self) -> str | None:
        return last_value(pairs_of(self._request.words[1:]), "-F", "--forw")

    def samples(self, name: str) -> list[float]:
        return [time_ms for output in self.timed if (time_ms := output.time_ms(name)) is not None]

    def _earlier_passes(self) -> list[str]:
        """A backward pass alone would read what the forward pass never wrote. Such an op has a bit of -F for each."""
        passes, mask = self._op.passes, int(self._direction) if self._direction in tuple("2456") else 0
        chosen = [one for bit, one in enumerate(passes) if mask >> bit & 1]
        self._prepared = bool(chosen and chosen[-1].with_earlier)
        if not self._prepared:
            return []
        self._passes = [one.name for one in chosen]
        self.notes.append(
            f"Note: the driver needs its earlier passes for this one, so it ran {chosen[-1].with_earlier}."
        )
        return chosen[-1].with_earlier.split()

    def _effort(self) -> list[str]:
        iterations = self._job.timing.iterations
        words = [*self._op.driver_form.timing_flags.split(), *("-V", "1") * self._job.checking.verify]
        if self._times_apart:
            return [*words, "-i", "1"]
        another_line_asks_for_more = iterations > self._request.jobs[0].timing.iterations
        return words + ["-i", str(iterations)] * another_line_asks_for_more

    def _run(self, words: Sequence[str]) -> Output:
        ended = self._call(words, self.variables)
        output = Output(ended, self._op, self._passes, self._job.checking.verify, self._prepared)
        if self._op.flags.by_token("--solution"):
            self._hold_to_named_solvers(output)
        return output

    def _hold_to_named_solvers(self, output: Output) -> None:
        """Without Find, the driver ignores the variable, and takes its first solver for a name that it lacks."""
        solution = last_value(pairs_of(self._request.words[1:]), "-S", "--solution") or "-1"
        if solution[:1].isalpha():
            output.demanded = [solution]
        elif solution == "0" or self._job.miopen_variables.get(FIND_MODE, "").upper() in ("2", "FAST"):
            output.demanded = self._only * (solution in ("0", "-1"))
        elif solution == "-1" and self._only:
            for said in output.by_pass.values():  # it looks the name up in the database that is switched off
                if said.solver and not said.is_by(self._only):
                    said.solver, said.solver_id, said.algorithm = ";".join(self._only), None, None

    def _first_accepted(self) -> tuple[list[str], Output]:
        for spelling in self._request.spellings():
            for words, output in self._attempts([*spelling, *self._added]):
                if not output.refusal or output.by_pass:
                    if spelling != self._request.words:
                        self.notes.append("Note: the driver refuses that spelling, so it was given mdriver's own.")
                    return words, output
        return words, output

    def _attempts(self, words: list[str]) -> Iterator[tuple[list[str], Output]]:
        """A flag that this release lacks is dropped, if that leaves the problem as it is."""
        while True:
            yield words, (output := self._run(words))
            if not (flag := self._op.flags.by_token(output.unknown_flag or "")):
                return
            pairs = pairs_of(words[1:])
            value = last_value(pairs, *flag.spellings)
            if value is None or not (flag.purpose is Purpose.EFFORT or value == flag.default):
                return
            words = [words[0], *(word for pair in pairs if pair[0] not in flag.spellings for word in pair)]

    def _needs_cpu_reference(self) -> bool:
        """Its reference on the GPU is the naive kernel, and adds no bias."""
        said, with_bias = self.checked.by_pass, [one for one in self._op.passes if one.verified_with]
        if any(one.checks_itself for one in said.values()):
            fault = "the driver held the naive kernel against itself"
        elif any(one.name in self._passes and said[one.verified_with].wrong for one in with_bias):
            fault = "the driver's reference on the GPU leaves out the bias"
        else:
            return False
        chosen = self._job.miopen_variables.get(GPU_REFERENCE)
        if not (chosen and is_off(chosen)):
            remedy = f"as {GPU_REFERENCE} asks" if chosen else "so it ran again with its reference on the CPU"
            self.notes.append(f"Note: {fault}, {remedy}.")
        return not chosen

    def _leave_out_newer_passes(self) -> None:
        """Without -F, a command means whichever passes this release has."""
        for name in set(self._op.driver_form.newer_passes).intersection(self.checked.passes):
            if self._direction is None and self.checked.lacks(name):
                self.checked.passes.remove(name)
                self.notes.append(f"Note: this release of the driver has no {name} pass.")

    def _sample(self) -> None:
        """With --noise, further runs give further samples."""
        timing = self._job.timing
        words = [*self.words, "-V", "0", *("-i", str(self._iterations)) * self._times_apart]
        names = [name for name in self.checked.passes if self.checked.time_ms(name)]
        deadline = time.monotonic() + (_NOISE_LIMIT_S if timing.noise_limit_s is None else timing.noise_limit_s)
        enough = {name: until_certain(timing.noise, SURE_FROM) for name in names} if timing.noise else {}
        while not self.timed or (enough and time.monotonic() < deadline):
            self.timed.append(last := Output(self._call(words, self.variables), self._op, names, verify=False))
            if not all(last.verdict(name)[0].ok for name in names):
                return
            enough = {name: test for name, test in enough.items() if not test(self.samples(name))}
