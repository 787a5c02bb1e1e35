"""A job: a problem and how to run it, as plain values. Making one touches nothing."""

import enum
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mdriver.base import digests
from mdriver.core.allowance import Allowances
from mdriver.core.conditions import DEFAULT_SEED, Conditions, Coverage
from mdriver.core.probe import Probe
from mdriver.providers import DEFAULT_SOLVER
from mdriver.providers.provider import Provider, Scope, SolverSpec

LOADING_S = 30.0  # which a solver's Python, or a library's compiler, gets on top of --timeout


class Tuning(enum.IntEnum):
    """MIOpen's numbers."""

    DEFAULT = 0
    NONE = 1
    DB_UPDATE = 2
    SEARCH = 3
    SEARCH_DB_UPDATE = 4
    DB_CLEAN = 5

    @property
    def may_search(self) -> bool:
        return self in (Tuning.DB_UPDATE, Tuning.SEARCH, Tuning.SEARCH_DB_UPDATE)

    @property
    def uses_stored(self) -> bool:
        return self in (Tuning.DEFAULT, Tuning.NONE, Tuning.SEARCH)


class Race(enum.Enum):
    """When Find times the solvers. Otherwise it ranks them by their stored times, or else by estimates."""

    NEVER = enum.auto()
    ON_A_GPU_IF_UNKNOWN = enum.auto()
    IF_UNKNOWN = enum.auto()
    ALWAYS = enum.auto()


@dataclass(frozen=True)
class Find:
    """For an op whose solvers compete."""

    race: Race
    immediate: bool = False  # they are listed even if one is named
    workspace_limit: int | None = None
    workspace_divisor: int = 1  # else the limit is the largest need over this
    exhaustive: bool = False  # for a library's own Find


@dataclass(frozen=True)
class Selection:
    solver: SolverSpec = DEFAULT_SOLVER
    tuning: Tuning = Tuning.DEFAULT
    find: Find | None = None  # None: the first solver that applies is the default
    excluded: Mapping[str, str] = field(default_factory=dict)  # solvers' names, each with the reason
    of_batch: bool = False  # the solver is a whole batch's, so a line may have been written for another
    variant: str | None = None  # as the user names it; it takes the place of any search
    lists_variants: bool = False  # they are all timed, whatever the policy
    avoids_waits: bool = False  # blocks have waited for each other in vain on this device

    @property
    def each_solver(self) -> bool:
        return self.solver.scope is Scope.ALL

    @property
    def names_its_plan(self) -> bool:
        """Or at least its solver. No other may then take its place."""
        return self.solver.scope is Scope.ONE or self.variant is not None

    @property
    def only_lists(self) -> bool:
        """Its search is for the list alone, and stores nothing."""
        return self.lists_variants and not self.tuning.may_search


@dataclass(frozen=True)
class Data:
    seed: int = DEFAULT_SEED
    files: Mapping[str, Path] = field(default_factory=dict)  # by tensor: raw elements in memory order, or an array
    members: Mapping[str, str] = field(default_factory=dict)  # of those that --load gives: the array's name in the file
    options: object = None  # the op's own, for its reference


@dataclass(frozen=True)
class Timing:
    iterations: int = 10
    wall: bool = False
    graph: bool = False
    cold: bool = False
    hold: bool = True
    noise: float | None = None  # percent
    noise_limit_s: float | None = None
    poison_each_call: bool = False
    against: SolverSpec | None = None  # a baseline, which is timed in the same way
    floor: bool = False
    each_launch: bool = False


@dataclass(frozen=True)
class Checking:
    verify: bool = True
    verify_races: bool = False  # even without `verify`, so that Find's winner can be stored; a search's always is
    coverage: Coverage | None = None  # None: sampled if full is slow
    rms_limit: float | None = None
    buffer_check: int = 0
    padded: tuple[str, ...] = ()  # buffers that grow to a multiple of 2 MiB
    probes: tuple[Probe, ...] = tuple(Probe)
    allow: Allowances = ()
    strict: bool = False  # what the plan declares is not allowed
    deterministic: bool = False  # is demanded


@dataclass(frozen=True)
class Dumps:
    npz_folder: Path | None = None
    force: bool = False
    spared: tuple[Path, ...] = ()  # what any pass of the command reads, and no dump may replace
    # Raw files by tensor, and the flag that asked for them.
    tensors: Mapping[str, Path] = field(default_factory=dict)
    references: Mapping[str, Path] = field(default_factory=dict)
    flag: str = ""
    folders: Mapping[str, Path] = field(default_factory=dict)  # by flag; they are made before any work is done


@dataclass(frozen=True)
class Producer:
    """A pass that runs first, untimed and unchecked. Its inputs are the consumer's buffers of the same names."""

    problem: Any
    selection: Selection
    feeds: Mapping[str, str]  # its outputs, each with the consumer's input that it fills; the rest are thrown away


@dataclass(frozen=True)
class Job:
    problem: Any
    selection: Selection = Selection()
    data: Data = Data()
    timing: Timing = Timing()
    checking: Checking = Checking()
    dumps: Dumps = Dumps()
    timeout_s: float | None = None  # of each wait for the device; None: by the size of the problem
    producers: tuple[Producer, ...] = ()
    warm_up: "Job | None" = None  # runs first, to take the costs that a process has once
    environment: Mapping[str, str] = field(default_factory=dict)  # the variables in front of its command
    exported: Mapping[str, str] = field(default_factory=dict)  # those of the process that may bear on its result
    libraries_search: bool = False  # whether they may search, and write the user's databases
    library_variables: Mapping[str, str] = field(default_factory=dict)  # by which its flags reach a library
    rival: str = ""  # its solver, if that is one of several which --solver lists
    shrink_limit_s: float | None = None  # None: a failure is not shrunk
    stores_winners: bool = True  # in the tuning database
    skips_if_too_large: bool = False  # for the device's whole memory, as a point of a sweep does

    @property
    def conditions(self) -> Conditions:
        data, traits = self.data, self.selection.solver.provider.traits_for(self.problem.op)
        return Conditions(data.seed, frozenset(data.files), self.checking.coverage, traits, data.options)

    @property
    def providers(self) -> list[Provider]:
        specs = self.selection.solver, self.timing.against, *(one.selection.solver for one in self.producers)
        return [spec.provider for spec in specs if spec]

    @property
    def miopen_variables(self) -> dict[str, str]:
        """For a library or a driver that runs it, which may be on another machine."""
        exported = {name: text for name, text in self.exported.items() if name.startswith("MIOPEN_")}
        return {**exported, **self.environment}

    def run_by(self, solver: SolverSpec, folder: str) -> "Job":
        """As one of several runs, each of which dumps to a folder of its own."""
        dumps = replace(self.dumps, npz_folder=self.dumps.npz_folder and self.dumps.npz_folder / folder)
        return replace(self, selection=replace(self.selection, solver=solver), dumps=dumps)

    @property
    def files(self) -> list[Path]:
        """That it reads or writes by name."""
        raw = (
            path for paths in (self.data.files, self.dumps.tensors, self.dumps.references) for path in paths.values()
        )
        return [*raw, *(path for provider in self.providers for path in provider.files)]

    @property
    def manner(self) -> str:
        """Equal where two runs of a problem differ at most in how thorough they are, or in their `--dump`.

        Any new field keeps runs apart until it is named here. The hash holds within one release only.
        """
        bare = replace(
            self,
            problem=None,
            timing=replace(self.timing, iterations=0, wall=False, noise_limit_s=None),
            checking=replace(self.checking, verify=False),
            dumps=replace(self.dumps, npz_folder=None, force=False, spared=(), folders={}),
            timeout_s=None,
            warm_up=None,
            shrink_limit_s=None,
            skips_if_too_large=False,
        )
        read = (*self.data.files.values(), *(path for provider in self.providers for path in provider.files))
        return digests.of_all([bare, *map(os.path.realpath, read)])

    def as_thorough_as(self, other: "Job") -> "Job":
        iterations, wall = max(self.timing.iterations, other.timing.iterations), self.timing.wall or other.timing.wall
        return replace(
            self,
            timing=replace(self.timing, iterations=iterations, wall=wall),
            checking=replace(self.checking, verify=self.checking.verify or other.checking.verify),
            dumps=replace(self.dumps, folders={**other.dumps.folders, **self.dumps.folders}),
            shrink_limit_s=max(self.shrink_limit_s or 0, other.shrink_limit_s or 0) or None,
        )

    def produced_by(self, problem: Any, **feeds: str) -> "Job":
        """With a further producer, which runs on this job's choice of solver and never waits for a race."""
        solver, find = self.selection.solver, self.selection.find
        selection = Selection(
            solver.widened() if self.selection.each_solver else solver,
            find=find and replace(find, race=Race.NEVER),
            excluded=self.selection.excluded,
        )
        return replace(self, producers=(*self.producers, Producer(problem, selection, feeds)))
