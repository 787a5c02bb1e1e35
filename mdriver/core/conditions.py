"""What a reference is told besides the problem."""

from dataclasses import dataclass

from mdriver.base.status import StrEnum
from mdriver.core.solver import Trait

DEFAULT_SEED = 12345678


class Coverage(StrEnum):
    """How much of an output a check sees."""

    FULL = "full"
    SAMPLED = "sampled"
    CHECKSUM = "checksum"  # every element, as a part of one sum
    SHARE = "share"  # only a statistic of them, such as how many are not zero


@dataclass(frozen=True)
class Conditions:
    seed: int = DEFAULT_SEED
    loaded: frozenset[str] = frozenset()  # inputs that come from files
    coverage: Coverage | None = None  # FULL, SAMPLED, or None for sampled if full is slow
    traits: frozenset[Trait] = frozenset()  # of the solver's provider
    options: object = None  # the op's own
