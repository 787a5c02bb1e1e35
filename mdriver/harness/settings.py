"""How to run a problem, as opposed to which problem."""

import enum
from dataclasses import dataclass
from pathlib import Path

DEFAULT_SEED = 12345678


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
    timeout_s: float | None = None  # None: by the size of the problem
    threads: int = 1
    dump: Path | None = None
    force: bool = False
