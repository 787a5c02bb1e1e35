"""Reads MIOpenDriver's text. Its exit status alone says little: on Linux a wrong result exits 0."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mdriver.base.status import Status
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
# The echo, and the library's log.
_NOT_ITS_OWN = re.compile(r"MIOpenDriver\b|(?:\S+ ){0,2}MIOpen(?:\(\w+\))?[ \d.]*(?:\(.*\))?: ")
_STAMP = re.compile(r"; (ROCm|MIOpen Driver|GPU Model): (?:\d+ x )?([^;]*)")
_NOT_IMPLEMENTED = ("0x6", "0x8", "0x60000", "0x80000")  # a weight gradient's status is shifted
_REFUSALS = {
    Status.UNSUPPORTED: re.compile(r"Invalid Base Input Argument|plan not supported|^Skipping backward bias"),
    Status.INVALID: re.compile(
        r"^ParseCmdLineArgs\(\) FAILED|Not Found!|^Illegal input flag|^MIOpen Driver Input Flags"
        r"|^(?:Error: .*)?\b(?:Invalid|Incorrect) "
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
    right: bool = False
    wrong: str = ""

    @property
    def time_ms(self) -> float | None:
        return self.least_ms if self.mean_ms is None else self.mean_ms


class Output:
    def __init__(self, text: str, death: str, op: Op, passes: Sequence[str], verify: bool) -> None:
        """`death` says how it ended, unless with status 0. `passes` is empty if only the text can tell them."""
        self._death, self._op, self._expected, self._verify = death, op, passes, verify
        self.by_pass: dict[str, PassOutput] = defaultdict(PassOutput)
        self.stamp: dict[str, str] = {}
        self._failed_runs: dict[bool, tuple[Status, str]] = {}  # by whether it was backward
        self._refusal: tuple[Status, str] | None = None
        self._last_words = ""
        for line in filter(None, map(str.strip, text.splitlines())):
            self._read(line[:1000])
        self.passes = list(passes or self.by_pass)
        for one in op.passes:
            if one.verified_with and one.name in self.passes:
                own, other = self.by_pass[one.name], self.by_pass[one.verified_with]
                own.right, own.wrong = other.right, other.wrong

    def _read(self, line: str) -> None:
        if _NOT_ITS_OWN.match(line):
            return
        previous, self._last_words = self._last_words, line
        if line.startswith("Timestamp: "):
            self.stamp, self._last_words = dict(_STAMP.findall(line)), previous
        elif status := next((status for status, sign in _REFUSALS.items() if sign.search(line)), None):
            reason = f"{previous}; " if line.startswith("Parse") and previous else ""
            self._refusal = self._refusal or (status, f"the driver refused: {reason}{line}")
        elif failed := _RUN_FAILED.search(line):
            status = Status.UNSUPPORTED if failed["code"] in _NOT_IMPLEMENTED else Status.CRASHED
            self._failed_runs[failed["direction"] == "Backward"] = status, line
        elif timed := _TIME.match(line):
            setattr(self._pass_of(line), "least_ms" if timed["least"] else "mean_ms", float(timed["ms"]))
        elif chosen := _SOLVER.match(line):
            said = self._pass_of(line.partition("Algorithm")[0])
            said.algorithm, said.solver = int(chosen["algorithm"]), chosen["name"]
            said.solver_id = int(chosen["id"]) if chosen["id"] else None
        elif _WRONG.search(line):
            said = self._pass_of(line)
            said.wrong = said.wrong or line
        elif _RIGHT.search(line):
            self._pass_of(line).right = True

    def _pass_of(self, line: str) -> PassOutput:
        """Of those in the line's direction: the one that it names, or else one that is expected."""
        backward = "Backward" in line or "back-propagation" in line
        fitting = [one for one in self._op.passes if one.backward == backward and one.keyword in line]
        fitting.sort(key=lambda one: (not one.keyword, one.name not in self._expected))
        return self.by_pass[next(iter(fitting), BACKWARD if backward else FORWARD).name]

    def add_unfinished_pass(self, direction: str | None) -> None:
        """Where only the text tells the passes, the one that it broke off in has left none. `direction` is -F."""
        first, *later = self._op.passes
        broke_off = self._death or True in self._failed_runs
        if not self.passes:
            self.passes = [next((one for one in later if one.selected_by == f"-F {direction}"), first).name]
        elif broke_off and later and self.passes == [first.name] and direction in (None, "0"):
            self.passes += [later[0].name] * self._is_complete(first.name)

    def verdict(self, name: str) -> tuple[Status, str]:
        """A record's status and message."""
        said, failed_run = self.by_pass[name], self._failed_runs.get(self._op.is_backward(name))
        elsewhere = (other.wrong for key, other in self.by_pass.items() if key not in self.passes)
        if failed_run and not self._is_complete(name):  # it goes on to verify what never ran
            return failed_run
        if wrong := said.wrong or next(filter(None, elsewhere), ""):
            return Status.FAILED, wrong
        if self._refusal and not self._is_complete(name):
            return self._refusal
        if not self._is_complete(name) or (name == self.passes[-1] and self._ended_badly_after_all()):
            ending = self._death or f"printed no {'verdict' if self._verify else 'time'} for this pass"
            return Status.CRASHED, f"the driver {ending}" + (
                f"; its last line: {self._last_words}" * bool(self._last_words)
            )
        return (Status.PASSED, "") if said.right else (Status.UNVERIFIED, NOT_VERIFIED)

    def _is_complete(self, name: str) -> bool:
        return self.by_pass[name].right or (not self._verify and self.by_pass[name].time_ms is not None)

    def _ended_badly_after_all(self) -> bool:
        return bool(self._death or self._failed_runs) and all(map(self._is_complete, self.passes))
