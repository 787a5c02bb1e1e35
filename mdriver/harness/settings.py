"""How to run a problem, as opposed to which problem."""

import enum
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

DEFAULT_SEED = 12345678
ALL_SOLVERS, PORTABLE_SOLVERS = "all", "portable"  # what --solver takes besides names
_THOROUGHNESS = ("iterations", "verify", "wall")
_NOT_OF_THE_MANNER = (*_THOROUGHNESS, "timeout_s", "noise_limit_s", "threads", "dump", "force", "warm_up")


def names_a_file(solver: str) -> bool:
    return solver.endswith(".py")


def is_ours(solver: str | None) -> bool:
    return not (solver == "torch" or (solver and names_a_file(solver)))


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


class Search(enum.Enum):
    """When Find times the solvers. Otherwise it ranks them by their stored times, or else by estimates."""

    NEVER = enum.auto()
    ON_A_GPU_IF_UNKNOWN = enum.auto()
    IF_UNKNOWN = enum.auto()
    ALWAYS = enum.auto()


@dataclass(frozen=True)
class Find:
    """For an op whose solvers compete."""

    search: Search
    immediate: bool = False  # they are listed even if one is named
    excluded: Mapping[str, str] = field(default_factory=dict)  # solvers' names, each with the reason
    workspace_limit: int | None = None
    workspace_divisor: int = 1  # else the limit is the largest need over this


@dataclass(frozen=True)
class RawFiles:
    """By tensor: files of elements in memory order, with no header."""

    inputs: Mapping[str, Path] = field(default_factory=dict)
    dumps: Mapping[str, Path] = field(default_factory=dict)
    references: Mapping[str, Path] = field(default_factory=dict)


class Job(NamedTuple):
    problem: Any
    settings: "Settings"


@dataclass(frozen=True)
class Settings:
    iterations: int = 10
    verify: bool = True
    wall: bool = False
    graph: bool = False
    buffer_check: int = 0
    tuning: Tuning = Tuning.DEFAULT
    seed: int = DEFAULT_SEED
    solver: str | None = None
    rms_limit: float | None = None
    peer: bool = False
    floor: bool = False
    cold: bool = False
    hold: bool = True
    noise: float | None = None  # percent
    noise_limit_s: float | None = None
    timeout_s: float | None = None  # None: by the size of the problem
    threads: int = 1
    dump: Path | None = None
    force: bool = False
    find: Find | None = None  # None: the first solver that applies is the default
    raw: RawFiles = RawFiles()
    poison_each_call: bool = False
    padded: frozenset[str] = frozenset()  # buffers that grow to a multiple of 2 MiB
    warm_up: Job | None = None  # runs first, to take the costs that a process has once
    feeder: Job | None = None  # its output is what this problem's starts as
    for_reference: Mapping[str, Any] = field(default_factory=dict)  # the op's own
    # For the command that reproduces a result: the op's further words, and its VARIABLE=value.
    to_reproduce: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    passed_on: tuple[str, ...] = ()  # flags that only an installed MIOpenDriver gives their effect

    @property
    def manner(self) -> str:
        """Equal where two runs of a problem differ at most in how thorough they are, or in where their output goes."""
        fields = {name: value for name, value in vars(self).items() if name not in _NOT_OF_THE_MANNER}
        return hashlib.sha256(repr({**fields, "padded": sorted(self.padded)}).encode()).hexdigest()[:16]


def most_thorough(first: Settings, *others: Settings) -> Settings:
    """The first, raised to what any of them asks for."""
    return replace(first, **{name: max(vars(one)[name] for one in (first, *others)) for name in _THOROUGHNESS})
