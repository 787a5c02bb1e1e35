"""The options that only a batch has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class BatchOptions:
    op: Sequence[str]  # ops or base arguments; none for all
    match: re.Pattern[str] | None
    top: int | None
    allow_unsupported: bool
    resume: bool
    devices: Sequence[int] | None  # empty for all
    shard: slice
    scheduler: str | None
