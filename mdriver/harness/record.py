"""The result of one pass. Every output is made from it; docs/records.md describes the fields."""

import dataclasses
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from mdriver.base.status import Status, StrEnum
from mdriver.core.conditions import Coverage
from mdriver.core.environment import with_variables
from mdriver.core.probe import Probe
from mdriver.runtime.clocks import Clocks

FORMAT = 1
NOT_VERIFIED = "verification was not asked for"
NOT_VERIFIABLE = "not verifiable: in 16 bits this solver's transform may err by as much as the results themselves"


class Clock(StrEnum):
    EVENTS = "events"
    HOST = "host"
    DRIVER = "driver"  # what an installed MIOpenDriver printed


class Hold(StrEnum):
    HELD = "held"
    OFF = "off"
    TIMED_OUT = "timed out"
    NONE = "none"  # on a device that does not queue work


class Cache(StrEnum):
    WARM = "warm"
    COLD = "cold"


class TimeSource(StrEnum):
    TIMED = "timed"
    DATABASE = "database"
    ESTIMATE = "estimate"
    LIBRARY = "library"  # which does not say whether it measured, looked up or guessed


class VariantSource(StrEnum):
    DEFAULT = "default"
    TIMED = "timed"  # against others, in this run
    DATABASE = "database"
    NAMED = "named"  # by --variant


@dataclass(frozen=True)
class Element:
    index: tuple[int, ...]  # axes in logical order
    value: float
    expected: float
    bound: float
    ratio: float  # error over bound; above 1 is wrong
    operands: dict[str, float] = field(default_factory=dict)  # of a wrong one, if the op is elementwise


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    rms: float
    rms_limit: float
    rms_widened: str | None  # why the limit is not the op's usual one
    max_difference: float
    worst: Element
    wrong: int
    elements: int
    coverage: Coverage = Coverage.FULL
    exact: bool = False  # of a call on small integers
    probe: Probe | None = None  # that made the call
    statistic: str | None = None  # what a share is
    where: list[str] = field(default_factory=list)  # the wrong elements lie, and what they have in common


class ProbeStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"  # nothing was wrong, but a wrong kernel might have passed


@dataclass(frozen=True)
class ProbeResult:
    status: ProbeStatus
    calls: int
    sampled: bool
    detail: str  # the call that failed, or why it is inconclusive


@dataclass(frozen=True)
class Damage:
    """A fault that is no wrong value: a kernel touched what it must not, or its bits did not repeat."""

    name: str
    what: str

    def __str__(self) -> str:
        return f"{self.name}: {self.what}"


@dataclass(frozen=True)
class Method:
    clock: Clock
    hold: Hold
    cache: Cache
    graph: bool

    def __str__(self) -> str:
        return f"{self.clock} clock, hold {self.hold}, {self.cache} cache" + ", graph" * self.graph


@dataclass(frozen=True)
class Noise:
    """How certain the median is, in percent of it."""

    asked: float
    reached: float | None  # None: the samples are too few to tell

    @property
    def met(self) -> bool:
        return self.reached is not None and self.reached <= self.asked


@dataclass(frozen=True)
class Solution:
    """A solver that applies, as Find or immediate mode lists it."""

    id: int
    name: str
    algorithm: int
    workspace: int
    time_ms: float
    time_source: TimeSource


@dataclass(frozen=True)
class VariantTime:
    """Of a plan that was timed against others. Only the winner's result is verified."""

    solver: str
    variant: dict[str, Any]
    time_ms: float
    samples: int


@dataclass(frozen=True)
class LaunchTime:
    kernel: str
    blocks: int
    threads: int  # in each
    count: int  # above 1 in a long plan, whose like launches are added up
    time_ms: float


@dataclass(frozen=True)
class Diagnosis:
    """What a user's log says of a problem, besides its command. It is about their run, not this one."""

    solvers: list[str] = field(default_factory=list)  # that their MIOpen chose
    warnings: list[str] = field(default_factory=list)
    fault: str | None = None  # of the GPU, if this was the last command before it


@dataclass(frozen=True)
class Shrunk:
    """The smallest problem that was found to fail in the same way."""

    command: str  # for a shell
    findings: list[str]  # such as "passes at -c 37, fails at -c 38"
    runs: int
    complete: bool  # or else the last finding says why not


@dataclass(frozen=True)
class Sweep:
    """A record's place in one."""

    command: str = ""  # without what varies, and so the same at all points of a line
    point: dict[str, str] = field(default_factory=dict)  # the value of each axis that varies in this line
    unaffected_by: list[str] = field(default_factory=list)  # the sweep's other axes

    def __str__(self) -> str:
        return " ".join(f"{axis}={value}" for axis, value in self.point.items())


@dataclass(frozen=True)
class HostTimes:
    """Spent outside the timed calls, in milliseconds."""

    planning_ms: float = 0.0
    compiling_ms: float = 0.0
    searching_ms: float = 0.0
    warm_up_ms: float | None = None
    verifying_ms: float = 0.0
    probing_ms: float = 0.0  # a part of that
    first_call_ms: float = 0.0


@dataclass(frozen=True)
class Origin:
    """Where a record comes from: the device and the software."""

    backend: str | None = None
    device: str | None = None
    arch: str | None = None
    compute_units: int | None = None
    device_index: int | None = None
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def hardware(self) -> str | None:
        """Equal where times can be compared. A CPU's compute units are only the threads of that run."""
        units = self.compute_units and self.backend != "cpu" and f"{self.compute_units} compute units"
        details = ", ".join(filter(None, (self.arch, units or None)))
        return self.device and f"{self.backend}, {self.device}" + (f" ({details})" if details else "")


@dataclass(frozen=True)
class Record:
    command: str
    op: str | None = None
    pass_name: str | None = None
    family: str | None = None
    environment: dict[str, str] = field(default_factory=dict)
    exported: dict[str, str] = field(default_factory=dict)
    status: Status = Status.UNVERIFIED
    message: str = ""
    retryable: bool = False
    notes: list[str] = field(default_factory=list)
    backend: str | None = None
    device: str | None = None
    arch: str | None = None
    compute_units: int | None = None
    device_index: int | None = None
    node: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    solver: str | None = None
    in_place_of: list[str] = field(default_factory=list)
    solver_id: int | None = None
    algorithm: int | None = None
    solutions: list[Solution] = field(default_factory=list)
    chosen_by_find: bool = False
    kernels: str | None = None
    implementation: str | None = None
    variant: dict[str, Any] = field(default_factory=dict)
    variant_source: VariantSource | None = None
    variants: list[VariantTime] = field(default_factory=list)
    tuned: bool = False
    workspace: int | None = None
    chain: int | None = None
    magnification: float | None = None
    seed: int | None = None
    checks: list[Check] = field(default_factory=list)
    further_checks: list[Check] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)
    probes: dict[str, ProbeResult] = field(default_factory=dict)
    allowed: list[str] = field(default_factory=list)
    admitted_by: list[str] = field(default_factory=list)
    deterministic: bool | None = None
    reproduce: str | None = None
    shrunk: Shrunk | None = None
    timing: Method | None = None
    time_ms: float | None = None
    samples_ms: list[float] = field(default_factory=list)
    launches: list[LaunchTime] = field(default_factory=list)
    noise: Noise | None = None
    wall_ms: float | None = None
    library_ms: float | None = None
    host: HostTimes = field(default_factory=HostTimes)
    bytes: int | None = None
    flops: int | None = None
    peer: str | None = None
    peer_implementation: str | None = None
    peer_ms: float | None = None
    peer_timing: Method | None = None
    floor_ms: float | None = None
    floor_source: str | None = None
    copy_gb_per_s: float | None = None
    peak_tflop_per_s: float | None = None
    calls: int = 1
    source: str | None = None
    manner: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)
    passes: list[str] = field(default_factory=list)
    diagnosis: Diagnosis | None = None
    started: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    clocks: Clocks | None = None
    sweep: Sweep | None = None
    modules: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        """The command behind its settings, as a shell takes them."""
        return with_variables(self.environment, self.command)

    @property
    def point(self) -> dict[str, str]:
        return self.sweep.point if self.sweep else {}

    @property
    def is_skipped(self) -> bool:
        """As an impossible point of a sweep."""
        return self.sweep is not None and self.status is Status.UNSUPPORTED

    def solver_among(self, rivals: Iterable["Record"]) -> str | None:
        """With its owner, if another has a solver of that name."""
        clashes = any(one.solver == self.solver and one.kernels != self.kernels for one in rivals)
        return f"{self.kernels}:{self.solver}" if clashes and self.solver else self.solver

    @property
    def failed_probe(self) -> str | None:
        return next((name for name, result in self.probes.items() if result.status is ProbeStatus.FAILED), None)

    @property
    def variant_blame(self) -> str | None:
        """For a mishap of a variant that was chosen by its time."""
        if not self.status.needs_reproducing or self.variant_source not in (
            VariantSource.TIMED,
            VariantSource.DATABASE,
        ):
            return None
        if self.variant_source is VariantSource.TIMED:
            return f"{json.dumps(self.variant)} was timed against others in this run"
        return f"{json.dumps(self.variant)} is stored in the tuning database, and --tuning_policy 5 forgets it"

    @property
    def deciding_checks(self) -> list[Check]:
        """Those of the call that failed; else of the first, unless a later one left no verdict."""
        if probe := self.failed_probe:
            return [check for check in self.further_checks if check.probe == probe] if not self.damage else []
        return [] if self.status.stopped else self.checks

    @property
    def rank(self) -> float:
        """Among the records of one pass, the least is the best. The time of a wrong result counts for nothing."""
        return self.time_ms if self.time_ms is not None and self.status.ok else math.inf

    @property
    def speed_against_peer(self) -> float | None:
        return self.peer_ms / self.time_ms if self.peer_ms and self.time_ms else None

    @property
    def share_of_floor(self) -> float | None:
        return self.floor_ms / self.time_ms if self.floor_ms and self.time_ms else None

    @property
    def gb_per_s(self) -> float | None:
        return self.bytes / 1e6 / self.time_ms if self.bytes and self.time_ms else None

    @property
    def tflop_per_s(self) -> float | None:
        return self.flops / 1e9 / self.time_ms if self.flops and self.time_ms else None

    @property
    def hardware(self) -> str | None:
        return self.origin.hardware

    @property
    def origin(self) -> Origin:
        return Origin(**{one.name: getattr(self, one.name) for one in dataclasses.fields(Origin)})

    def to_json(self) -> str:
        fields = {"pass" if name == "pass_name" else name: value for name, value in _plain(self).items()}
        return json.dumps({"format": FORMAT, **fields}, allow_nan=False)


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


def _plain(value: Any) -> Any:
    """As `asdict` gives it, but without copies. JSON has no NaN or infinity, so they become null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {one.name: _plain(getattr(value, one.name)) for one in dataclasses.fields(value)}
    return value
