"""Checking every access that a user's kernel makes, and what is then known of a bad one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mdriver.base.errors import StrayAccessError


@dataclass
class AccessCheck:
    buffers: Sequence[range]  # of addresses
    deadline: float = math.inf  # by time.monotonic


class CheckTooSlow(Exception):
    """The deadline passed, and the launch was given up."""


@dataclass(frozen=True)
class Access:
    culprit: str  # the kernel, block and thread, and the line of source
    address: int
    size: int = 0  # 0 if only the processor noticed it
    writes: bool = False
    alignment: int = 0  # which it needs and lacks

    @property
    def what(self) -> str:
        if self.alignment:
            return f"misaligned access, which needs a multiple of {self.alignment} bytes"
        kind = "write" if self.writes else "read"
        return f"stray {kind} of {self.size} byte{'s' * (self.size > 1)}" if self.size else f"stray {kind}"

    def distance_to(self, memory: range) -> int:
        return max(memory.start - self.address, self.address - memory.stop, 0)

    def place_in(self, name: str, memory: range) -> str:
        return f"at offset {self.address - memory.start} of {name}, which has {len(memory)} bytes"


class BadAccessError(StrayAccessError):
    """In global memory. The harness knows which buffer is there."""

    def __init__(self, access: Access) -> None:
        super().__init__(
            f"{access.culprit}: {access.what}, at {access.address:#x}, far from any buffer", access.address
        )
        self.access = access
