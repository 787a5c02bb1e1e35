"""What a checkup has found so far. Every text in it is already anonymous."""

import statistics
from collections import Counter
from dataclasses import dataclass, field

from mdriver.base.status import Status
from mdriver.harness.record import Record
from mdriver.results.figures import counted


@dataclass
class Part:
    title: str
    statuses: list[Status] = field(default_factory=list)  # of its checks or passes
    output: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    left_out: list[Record] = field(default_factory=list)  # for a cause that is no fault
    remarks: list[str] = field(default_factory=list)
    stopped: bool = False  # by an error, which is the last remark

    @property
    def replaced(self) -> int:
        return sum(bool(record.in_place_of) for record in self.records)

    @property
    def summary(self) -> str:
        counts = [f"{count} {status}" for status, count in Counter(self.statuses).items()]
        counts += [f"{len(self.left_out)} left out"] * bool(self.left_out)
        facts = [", ".join(counts) or "nothing ran"]
        if self.replaced:
            facts += [f"{self.replaced} by another solver, as a team's blocks waited for each other in vain"]
        if speeds := [speed for one in self.records if one.status.ok and (speed := one.speed_against_peer)]:
            mean, passes = statistics.geometric_mean(speeds), counted(len(speeds), "pass", "passes")
            facts += [f"{mean:.2f} times MIOpen's speed, from {min(speeds):.2f} to {max(speeds):.2f} in {passes}"]
        return f"{self.title}: {'; '.join([*facts, *(remark.splitlines()[0] for remark in self.remarks)])}"


@dataclass
class Findings:
    selftest: Part = field(default_factory=lambda: Part("Self-test"))
    smoke: Part = field(default_factory=lambda: Part("Smoke list"))
    speed: Part = field(default_factory=lambda: Part("Speed sets"))
    unfinished: str = ""  # why, and where

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.selftest, self.smoke, self.speed

    @property
    def records(self) -> list[Record]:
        return [record for part in self.parts for record in part.records]

    @property
    def statuses(self) -> list[Status]:
        """Those that decide the exit status. What a device cannot run is no fault."""
        ran = (status for part in self.parts for status in part.statuses if status is not Status.UNSUPPORTED)
        return [*ran, *(Status.CRASHED for part in self.parts if part.stopped or part.replaced)]

    @property
    def summary(self) -> list[str]:
        device = [f"Device: {record.hardware}" for record in self.records if record.hardware][:1]
        return [*device, *(part.summary for part in self.parts), *filter(None, [self.unfinished])]
