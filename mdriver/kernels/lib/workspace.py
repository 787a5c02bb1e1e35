"""Where the launches of a plan find their tensors."""

from collections.abc import Callable, Sequence
from ctypes import c_void_p

from mdriver.base.integers import round_up
from mdriver.core.plan import WORKSPACE
from mdriver.runtime.launch import Argument, Buffers

Address = Callable[[Buffers], int]


def address_of(name: str) -> Address:
    return lambda buffers: buffers[name]


def moved(address: Address, by_bytes: int) -> Address:
    return lambda buffers: address(buffers) + by_bytes


def as_pointer(address: Address) -> Argument:
    return lambda buffers: c_void_p(address(buffers))


def pointers_to(names: Sequence[str], room: int = 0) -> Argument:
    """A structure of the buffers' addresses, which null pointers fill up to `room`."""
    return lambda buffers: (c_void_p * max(room, len(names)))(*(buffers[name] for name in names))


class Workspace:
    """A bump allocator. Every region begins at a multiple of 256 bytes; with `pads_end` the last ends at one too."""

    ALIGNMENT = 256

    def __init__(self, pads_end: bool = False) -> None:
        self.size = 0
        self._pads_end = pads_end

    def take(self, size: int) -> Address:
        """The region's address, to go into a structure."""
        offset = round_up(self.size, self.ALIGNMENT)
        self.size = offset + (round_up(size, self.ALIGNMENT) if self._pads_end else size)
        return moved(address_of(WORKSPACE), offset)

    def pointer(self, size: int) -> Argument:
        """The same as a kernel's argument. It is null for no bytes, since the plan may then have no workspace."""
        return as_pointer(self.take(size)) if size else None
