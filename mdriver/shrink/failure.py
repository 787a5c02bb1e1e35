"""What it means to fail in the same way."""

import re
from dataclasses import dataclass

from mdriver.base.status import Status
from mdriver.core.probe import Probe
from mdriver.harness.record import Record

_HANG = "a hang"
# The machine's state caused these, and not the problem.
_CIRCUMSTANCE = re.compile(r"not enough \w+ memory|out of memory| s of waiting for |died of SIG(KILL|TERM|HUP|INT)")
_FIGURE = re.compile(r"-?\b(0x[0-9a-f]+|[0-9][0-9.]*(e[-+]?[0-9]+)?|nan|inf)\b")


@dataclass(frozen=True)
class Failure:
    """A record's failure, without all that differs from one size to another."""

    solver: str | None
    probe: str | None  # that found it
    crash: str = ""
    damage: frozenset[str] = frozenset()
    wrong: frozenset[str] = frozenset()  # outputs, or the sentence in which MIOpenDriver names one
    only_rounding: bool = False  # an allowance would admit it

    @classmethod
    def of(cls, record: Record) -> "Failure | None":
        if record.status is Status.FAILED:
            damage = frozenset(f"{one.name}: {re.sub(r'^[0-9]+ |:.*', '', one.what)}" for one in record.damage)
            wrong = [check.name for check in (*record.checks, *record.further_checks) if not check.passed]
            named = () if damage else wrong or [_FIGURE.split(record.message)[0].strip(" :=(")]
            return cls(record.solver, record.failed_probe, "", damage, frozenset(named), bool(record.admitted_by))
        if record.status is not Status.CRASHED or _CIRCUMSTANCE.search(record.message):
            return None
        probing = re.search(r"probing \(([a-z-]+)\)", record.message)
        return cls(record.solver, probing[1] if probing else None, _kind_of_crash(record.message))

    @property
    def is_hang(self) -> bool:
        return self.crash.startswith(_HANG)

    def recurs_as(self, other: "Failure") -> bool:
        """Fewer outputs may be wrong, but no other. A race is caught by the first check or by `repeat`, by chance."""
        return (
            self.solver in (None, other.solver)
            and (self.probe or Probe.REPEAT) == (other.probe or Probe.REPEAT)
            and (self.crash, self.damage) == (other.crash, other.damage)
            and other.wrong <= self.wrong
            and other.only_rounding <= self.only_rounding
        )

    def __str__(self) -> str:
        wrong = f"wrong {', '.join(sorted(self.wrong))}" if self.wrong else ""
        what = self.crash or "; ".join(sorted(self.damage)) or wrong
        return (
            what + f", under the probe {self.probe}" * bool(self.probe) + ", within an allowance" * self.only_rounding
        )


def _kind_of_crash(message: str) -> str:
    """Without the kernel's name, as a solver may have several for different shapes."""
    if "timed out after" in message:
        return _HANG + " in compiling" * ("while compiling" in message)
    if death := re.search(r"died of (SIG\w+|signal \d+)|ended with status \d+", message):
        return death[0] + " after a memory fault" * ("access fault" in message)
    cause = re.sub(r"^kernel [^:]*: |(, while probing|; the variant|; its last line).*", "", message.partition("\n")[0])
    return _FIGURE.sub("N", cause)
