"""Where the launches of a plan find their tensors."""

from collections.abc import Callable, Sequence
from ctypes import c_void_p

from mdriver.base.integers import round_up
from mdriver.core.plan import WORKSPACE
from mdriver.runtime.launch import Argument, Buffers

Address = Callable[[Buffers], int]
_ALIGNMENT = 256


def address_of(name: str) -> Address:
    return lambda buffers: buffers[name]


def pointers_to(names: Sequence[str], room: int = 0) -> Argument:
    """A structure of the buffers' addresses, which null pointers fill up to `room`."""
    return lambda buffers: (c_void_p * max(room, len(names)))(*(buffers[name] for name in names))


class Workspace:
    """A bump allocator. Every region begins at a multiple of 256 bytes; with `pads_end` the last ends at one too."""

    def __init__(self, pads_end: bool = False) -> None:
        self.size = 0
        self._pads_end = pads_end

    def take(self, size: int) -> Address:
        """The region's address, to go into a structure."""
        offset = round_up(self.size, _ALIGNMENT)
        self.size = offset + (round_up(size, _ALIGNMENT) if self._pads_end else size)
        return lambda buffers: buffers[WORKSPACE] + offset

    def pointer(self, size: int) -> Argument:
        """The same as a kernel's argument. It is null for no bytes, since the plan may then have no workspace."""
        if not size:
            return None
        address = self.take(size)
        return lambda buffers: c_void_p(address(buffers))
