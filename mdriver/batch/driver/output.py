"""Reads MIOpenDriver's text. Its exit status alone says little: on Linux a wrong result exits 0."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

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
    "unsupported": re.compile(r"Invalid Base Input Argument|plan not supported|^Skipping backward bias"),
    "invalid": re.compile(
        r"^ParseCmdLineArgs\(\) FAILED|Not Found!|^Illegal input flag|^MIOpen Driver Input Flags"
        r"|^(?:Error: .*)?\b(?:Invalid|Incorrect) "
    ),
    "crashed": re.compile(r"^AllocateBuffersAndCopy\(\) FAILED"),
}
_FORWARD_ONLY = ("gemm", "tensorop", "reduce", "CBAInfer", "CAInfer")


@dataclass
class Outcome:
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
    def __init__(self, text: str, death: str, passes: Sequence[str], verify: bool) -> None:
        """`death` says how it ended, unless with status 0. `passes` is empty if only the text can tell them."""
        self._death, self._verify = death, verify
        self._forward = next((name for name in passes if name in ("train", "infer")), "fwd")
        self.outcomes: dict[str, Outcome] = defaultdict(Outcome)
        self.stamp: dict[str, str] = {}
        self._failed_runs: dict[bool, tuple[str, str]] = {}  # by whether it was backward
        self._refusal: tuple[str, str] | None = None
        self._last_words = ""
        for line in filter(None, map(str.strip, text.splitlines())):
            self._read(line[:1000])
        self.passes = list(passes or self.outcomes)
        if "bias_fwd" in self.passes:  # it is verified with the convolution
            forward, bias = self.outcomes["fwd"], self.outcomes["bias_fwd"]
            bias.right, bias.wrong = forward.right, forward.wrong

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
            status = "unsupported" if failed["code"] in _NOT_IMPLEMENTED else "crashed"
            self._failed_runs[failed["direction"] == "Backward"] = status, line
        elif timed := _TIME.match(line):
            setattr(self._outcome(line), "least_ms" if timed["least"] else "mean_ms", float(timed["ms"]))
        elif chosen := _SOLVER.match(line):
            outcome = self._outcome(line.partition("Algorithm")[0])
            outcome.algorithm, outcome.solver = int(chosen["algorithm"]), chosen["name"]
            outcome.solver_id = int(chosen["id"]) if chosen["id"] else None
        elif _WRONG.search(line):
            outcome = self._outcome(line)
            outcome.wrong = outcome.wrong or line
        elif _RIGHT.search(line):
            self._outcome(line).right = True

    def _outcome(self, line: str) -> Outcome:
        backward = "Backward" in line or "back-propagation" in line
        if " Bias" in line:
            return self.outcomes["bias_bwd" if backward else "bias_fwd"]
        return self.outcomes[("wrw" if " Weights" in line else "bwd") if backward else self._forward]

    def add_unfinished_pass(self, op: str, direction: str | None) -> None:
        """Where only the text tells the passes, the one that it broke off in has left none."""
        broke_off = self._death or True in self._failed_runs
        if not self.passes:
            self.passes = [{"2": "bwd", "4": "wrw"}.get(direction or "", "fwd")]
        elif broke_off and self.passes == ["fwd"] and direction in (None, "0") and op not in _FORWARD_ONLY:
            self.passes += ["bwd"] * self._is_complete("fwd")

    def verdict(self, name: str) -> tuple[str, str]:
        """A record's status and message."""
        outcome, failed_run = self.outcomes[name], self._failed_runs.get(name in ("bwd", "wrw", "bias_bwd"))
        elsewhere = (other.wrong for key, other in self.outcomes.items() if key not in self.passes)
        if failed_run and not self._is_complete(name):  # it goes on to verify what never ran
            return failed_run
        if wrong := outcome.wrong or next(filter(None, elsewhere), ""):
            return "failed", wrong
        if self._refusal and not self._is_complete(name):
            return self._refusal
        if not self._is_complete(name) or (name == self.passes[-1] and self._ended_badly_after_all()):
            ending = self._death or f"printed no {'verdict' if self._verify else 'time'} for this pass"
            return "crashed", f"the driver {ending}" + (f"; its last line: {self._last_words}" * bool(self._last_words))
        return ("passed", "") if outcome.right else ("unverified", "verification was not asked for")

    def _is_complete(self, name: str) -> bool:
        return self.outcomes[name].right or (not self._verify and self.outcomes[name].time_ms is not None)

    def _ended_badly_after_all(self) -> bool:
        return bool(self._death or self._failed_runs) and all(map(self._is_complete, self.passes))
