"""Reads MIOpenDriver's text. Its exit status alone says little: on Linux a wrong result exits 0."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mdriver.base.status import Status
from mdriver.batch.driver.process import Ended
from mdriver.core.op import BACKWARD, FORWARD, Op
from mdriver.harness.record import NOT_VERIFIED

_NUMBER = r"[0-9]+(?:\.[0-9]*)?(?:e[-+]?[0-9]{1,2})?"
_TIME = re.compile(rf"GPU (?:Fused )?Kernel (?P<least>Min )?(?:Avg )?Time\b.*Elapsed: +(?P<ms>{_NUMBER}) ?ms")
_SOLVER = re.compile(
    r"MIOpen .* Algorithm: (?P<algorithm>-?[0-9]{1,9})(?:, Solution: (?P<id>[0-9]{1,19})/(?P<name>.+))?"
)
_RUN_FAILED = re.compile(r"Run(?P<direction>Forward|Backward)GPU\(\) FAILED(?:, rc = (?P<code>\w+))?")
_WRONG = re.compile(r"FAILED|^Difference in ")  # activ and tensorop never say FAILED
_RIGHT = re.compile(r"\b[Vv]erifies\b")
_BACKWARD, _FORWARD = re.compile(r"Backward|back-propagation"), re.compile(r"Forward")
# The echo, the library's log, and what is said of the other problem with which conv warms up.
_NOT_OF_THE_RUN = re.compile(r"MIOpenDriver\b|(?:\S+ ){0,2}MIOpen(?:\(\w+\))?[ \d.]*(?:\(.*\))?: |Warm-up\b")
_STAMP = re.compile(r"; (ROCm|MIOpen Driver|GPU Model): (?:\d+ x )?([^;]*)")
_UNKNOWN_FLAG = re.compile(r"(?:Input Flag: (?P<short>\S)|Long Name: (?P<long>\S+)) Not Found ?!")
_NOT_IMPLEMENTED = ("0x6", "0x8", "0x60000", "0x80000")  # a weight gradient's status is shifted
_NO_SOLVER = re.compile(r"No solver found|No suitable algorithm|is not applicable")
_REFUSALS = {
    Status.UNSUPPORTED: re.compile(
        r"Invalid Base Input Argument|Incorrect BaseArg|plan not supported|^Skipping backward bias"
    ),
    Status.INVALID: re.compile(
        r"^ParseCmdLineArgs\(\) FAILED|Not Found ?!|^Illegal input flag|^MIOpen Driver Input Flags"
        r"|^(?:(?:Error|what\(\)): .*)?\b(?:Invalid|Incorrect) "
    ),
    Status.CRASHED: re.compile(r"^AllocateBuffersAndCopy\(\) FAILED"),
}


@dataclass
class PassOutput:
    """What the text says of one pass."""

    mean_ms: float | None = None
    least_ms: float | None = None
    solver: str | None = None
    solver_id: int | None = None
    algorithm: int | None = None
    right: str = ""
    wrong: str = ""

    def is_by(self, solvers: Sequence[str]) -> bool:
        return self.solver in solvers or str(self.solver_id) in solvers

    @property
    def checks_itself(self) -> bool:
        """The reference on the GPU is the naive kernel."""
        return "Naive" in (self.solver or "") and "GPU reference" in self.right


class Output:
    def __init__(self, ended: Ended, op: Op, passes: Sequence[str], verify: bool, prepared: bool = False) -> None:
        """`passes` is empty if only the text can tell them. If they are `prepared`, others ran only for their sake."""
        self.ended, self._op, self._expected, self._verify, self._prepared = ended, op, passes, verify, prepared
        self.by_pass: dict[str, PassOutput] = defaultdict(PassOutput)
        self.stamp: dict[str, str] = {}
        self.demanded: Sequence[str] = ()  # the names or ids of the only solvers whose pass counts
        self.refusal: tuple[Status, str] | None = None
        self.unknown_flag: str | None = None
        self._failed_runs: dict[bool, tuple[Status, str]] = {}  # by whether it was backward
        self._library_error = self._last_words = ""
        self._current = self._pass_named("Forward")  # a line that names no direction is about the last one named
        for line in filter(None, map(str.strip, f"{ended.out}\n{ended.err}".splitlines())):
            self._read(line[:1000])
        self.passes = list(passes or self.by_pass)
        for one in op.passes:
            if one.verified_with and one.name in self.passes:
                own, other = self.by_pass[one.name], self.by_pass[one.verified_with]
                own.right, own.wrong = other.right, other.wrong

    def _read(self, line: str) -> None:
        if _NOT_OF_THE_RUN.match(line):
            return
        previous, self._last_words = self._last_words, line
        if _BACKWARD.search(line) or _FORWARD.search(line):
            self._current = self._pass_named(line.partition("Algorithm")[0])
        if line.startswith("Timestamp: "):
            self.stamp, self._last_words = dict(_STAMP.findall(line)), previous
        elif line.startswith("MIOpen Error: "):
            self._library_error = line
        elif status := next((status for status, sign in _REFUSALS.items() if sign.search(line)), None):
            reason = f"{previous}; " if line.startswith("Parse") and previous else ""
            self.refusal = self.refusal or (status, f"the driver refused: {reason}{line}")
            if flag := _UNKNOWN_FLAG.search(line):
                self.unknown_flag = f"-{flag['short']}" if flag["short"] else f"--{flag['long']}"
        elif failed := _RUN_FAILED.search(line):
            status = Status.UNSUPPORTED if failed["code"] in _NOT_IMPLEMENTED else Status.CRASHED
            self._failed_runs[failed["direction"] == "Backward"] = status, line
        elif timed := _TIME.match(line):
            setattr(self.by_pass[self._current], "least_ms" if timed["least"] else "mean_ms", float(timed["ms"]))
        elif chosen := _SOLVER.match(line):
            said = self.by_pass[self._current]
            said.algorithm, said.solver = int(chosen["algorithm"]), chosen["name"]
            said.solver_id = int(chosen["id"]) if chosen["id"] else None
        elif _WRONG.search(line):
            said = self.by_pass[self._current]
            said.wrong = said.wrong or line
        elif _RIGHT.search(line):
            self.by_pass[self._current].right = line

    def _pass_named(self, line: str) -> str:
        """Of those in the line's direction: the one that it names, or else one that is expected."""
        backward = bool(_BACKWARD.search(line))
        fitting = [one for one in self._op.passes if one.backward == backward and one.keyword in line]
        fitting.sort(key=lambda one: (not one.keyword, one.name not in self._expected))
        return next(iter(fitting), BACKWARD if backward else FORWARD).name

    def time_ms(self, name: str) -> float | None:
        said = self.by_pass[name]
        return said.least_ms if said.mean_ms is None or self._op.driver_form.mean_is_wrong else said.mean_ms

    def add_unfinished_pass(self, direction: str | None) -> None:
        """Where only the text tells the passes, the one that it broke off in has left none. `direction` is -F."""
        first, *later = self._op.passes
        broke_off = self.ended.death or True in self._failed_runs
        if not self.passes:
            self.passes = [next((one for one in later if one.selected_by == f"-F {direction}"), first).name]
        elif broke_off and later and self.passes == [first.name] and direction in (None, "0"):
            self.passes += [later[0].name] * self._is_complete(first.name)

    def verdict(self, name: str) -> tuple[Status, str]:
        """A record's status and message."""
        said = self.by_pass[name]
        if not_run := self._why_not_run(name):  # it goes on to verify what never ran
            return not_run
        elsewhere = (other.wrong for key, other in self.by_pass.items() if not (key in self.passes or self._prepared))
        if wrong := said.wrong or next(filter(None, elsewhere), ""):
            return Status.FAILED, wrong
        if self.refusal and not self._is_complete(name):
            return self.refusal[0], self.refusal[1] + self._library_says
        if self.lacks(name):
            return Status.UNSUPPORTED, "the driver ran its other passes, and ended without a word of this one"
        if not self._is_complete(name) or (name == self.passes[-1] and self._ended_badly_after_all()):
            ending = self.ended.death or f"printed no {'verdict' if self._verify else 'time'} for this pass"
            last_line = f"; its last line: {self._last_words}" * bool(self._last_words)
            return Status.CRASHED, f"the driver {ending}{last_line}"
        if self.demanded and said.solver and not said.is_by(self.demanded):
            return Status.INVALID, f"the driver ran {said.solver}, and not {' or '.join(self.demanded)}"
        return (Status.PASSED, "") if said.right else (Status.UNVERIFIED, NOT_VERIFIED)

    def lacks(self, name: str) -> bool:
        is_newer = name in self._op.driver_form.newer_passes and self.by_pass[name] == PassOutput()
        return is_newer and not self.ended.death and self._is_complete(self._op.passes[0].name)

    def _why_not_run(self, name: str) -> tuple[Status, str] | None:
        """Some ops never look at the library's status, and only a time of 0 shows that it refused."""
        failed_run, time_ms = self._failed_runs.get(self._op.is_backward(name)), self.time_ms(name)
        if failed_run and not (self._is_complete(name) and time_ms):
            status, message = failed_run
        elif self._library_error and time_ms == 0:
            status, message = Status.CRASHED, "the library ran nothing"
        else:
            return None
        return Status.UNSUPPORTED if _NO_SOLVER.search(self._library_error) else status, message + self._library_says

    @property
    def _library_says(self) -> str:
        return f"; {self._library_error}" * bool(self._library_error)

    def _is_complete(self, name: str) -> bool:
        return bool(self.by_pass[name].right) or (not self._verify and self.time_ms(name) is not None)

    def _ended_badly_after_all(self) -> bool:
        return bool(self.ended.death or self._failed_runs) and all(map(self._is_complete, self.passes))
