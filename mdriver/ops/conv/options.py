"""What only conv's reference needs to be told."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ConvOptions:
    subnormal_share: float = 0.0  # of the generated operands
    positive: bool = False  # whether they lie in (0, 1]
    cache_folder: Path | None = None  # for the reference's results
