"""What the stages return. Each result is frozen, and is reported as soon as it is known, so that a crash loses none."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from mdriver.base.errors import MdriverError
from mdriver.base.status import Status
from mdriver.core.allowance import Allowances
from mdriver.core.conditions import Coverage
from mdriver.core.probe import Probe
from mdriver.harness.record import (
    Check,
    Damage,
    LaunchTime,
    Method,
    Noise,
    ProbeResult,
    Solution,
    VariantSource,
    VariantTime,
)
from mdriver.runtime.clocks import Clocks


@dataclass(frozen=True)
class Result:
    notes: Sequence[str] = field(default=(), kw_only=True)  # for the user


Report = Callable[[Result], None]


@dataclass(frozen=True)
class Started(Result):
    """Nothing is left to refuse. From here on, a mishap may leave the device unusable."""


@dataclass(frozen=True)
class WarmedUp(Result):
    ms: float


@dataclass(frozen=True)
class Ranked(Result):
    solutions: Sequence[Solution]
    causes: Sequence[str] | None = None  # if a library's Find chose the first: what may have kept it from a better one


@dataclass(frozen=True)
class ActiveSolver(Result):
    """The solver to which all that follows is put down."""

    owner: str
    name: str
    id: int | None
    algorithm: int | None


@dataclass(frozen=True)
class FilesRead(Result):
    """The user's, on which the result depends."""

    digests: Mapping[str, str]  # by path


@dataclass(frozen=True)
class Planned(Result):
    ms: float
    in_place_of: Sequence[str] = ()  # as in `Candidates`


@dataclass(frozen=True)
class Compiling(Result):
    """The inputs are ready, so a mishap is now the solver's."""

    chain: int  # of the likeliest plan


@dataclass(frozen=True)
class Selected(Result):
    variant: Mapping[str, Any]
    source: VariantSource
    tuned: bool = False
    workspace: int | None = None
    chain: int | None = None
    magnification: float | None = None
    compiling_ms: float = 0.0
    searching_ms: float = 0.0


@dataclass(frozen=True)
class Samples:
    ms: Sequence[float]
    method: Method
    noise: Noise | None = None

    @property
    def median_ms(self) -> float:
        return statistics.median(self.ms)


@dataclass(frozen=True)
class Searched(Result):
    variants: Sequence[VariantTime]


@dataclass(frozen=True)
class LaunchesTimed(Result):
    launches: Sequence[LaunchTime]


@dataclass(frozen=True)
class Timed(Result):
    samples: Samples
    implementation: str | None
    first_call_ms: float
    wall_ms: float | None
    clocks: Clocks | None = None


@dataclass(frozen=True)
class TimedByLibrary(Result):
    ms: float


@dataclass(frozen=True)
class Unverifiable(Result):
    """No bound would tell a right result from a wrong one, so none is applied."""


@dataclass(frozen=True)
class Verified(Result):
    """Of one call. With neither checks nor damage, verification was not asked for."""

    checks: Sequence[Check] = ()
    damage: Sequence[Damage] = ()
    ms: float = 0.0
    allowed: Allowances = ()  # those that were needed so far
    admitted_by: Allowances = ()  # further ones, under which a failure would pass
    unchecked: Sequence[str] = ()  # outputs

    @property
    def faults(self) -> list[str]:
        return [*map(str, self.damage), *(_fault(check) for check in self.checks if not check.passed)]

    @property
    def status(self) -> Status:
        return Status.FAILED if self.faults else Status.PASSED if self.checks else Status.UNVERIFIED


@dataclass(frozen=True)
class Probing(Result):
    """A mishap from here on is put down to this probe's calls."""

    probe: Probe | None


@dataclass(frozen=True, kw_only=True)
class Probed(Verified):
    """It has the checks of the call that failed, and else only those that the record keeps."""

    probe: Probe
    result: ProbeResult
    deterministic: bool | None


@dataclass(frozen=True)
class Tested(Result):
    """The plan under test has made its last call. A mishap from here on is another plan's."""


@dataclass(frozen=True)
class Baseline(Result):
    owner: str
    implementation: str | None
    samples: Samples


@dataclass(frozen=True)
class Floor(Result):
    ms: float
    source: str
    copy_gb_per_s: float | None
    peak_tflop_per_s: float


@dataclass(frozen=True)
class GaveUp(Result):
    """Blocks waited for each other in vain. That stops the job, unless they are the baseline's."""

    stops: bool = True


@dataclass(frozen=True)
class Stopped(Result):
    status: Status
    message: str
    retryable: bool = False

    @classmethod
    def by(cls, error: MdriverError) -> "Stopped":
        return cls(error.status, str(error), error.retryable)


R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Outcome:
    """A job's results, in the order in which they came."""

    results: Sequence[Result]

    def every(self, kind: type[R]) -> list[R]:
        return [result for result in self.results if isinstance(result, kind)]

    def last(self, kind: type[R]) -> R | None:
        return next(reversed(self.every(kind)), None)


def _fault(check: Check) -> str:
    if check.coverage is Coverage.SHARE:
        return f"{check.name}: the {check.statistic} is {check.worst.value:g}, in place of {check.worst.expected:g}"
    if not check.wrong:
        return f"{check.name}: RMS figure {check.rms:g} exceeds {check.rms_limit:g}"
    what = {Coverage.FULL: "elements", Coverage.SAMPLED: "sampled elements", Coverage.CHECKSUM: "checksums"}
    on_integers = " on integers" * check.exact
    where = f" ({', '.join(check.where)})" * bool(check.where)
    return (
        f"{check.name}: {check.wrong} of {check.elements} {what[check.coverage]} exceed their bound{on_integers}{where}"
    )
