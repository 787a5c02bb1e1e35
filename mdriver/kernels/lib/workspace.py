"""Where the launches of a plan find their tensors."""

from collections.abc import Callable

from mdriver.base.integers import round_up
from mdriver.core.plan import WORKSPACE
from mdriver.runtime.launch import Buffers

Address = Callable[[Buffers], int]
_ALIGNMENT = 256


def address_of(name: str) -> Address:
    return lambda buffers: buffers[name]


class Workspace:
    """Hands out one region after another."""

    size = 0

    def take(self, size: int) -> Address:
        offset = round_up(self.size, _ALIGNMENT)
        self.size = offset + size
        return lambda buffers: buffers[WORKSPACE] + offset
