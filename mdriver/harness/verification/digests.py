"""Tells whether tensors have changed, and keeps a call's outputs for later, all on the device."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mdriver.core.tensor import Role
from mdriver.harness.bench import Bench
from mdriver.kernels.support import data as support
from mdriver.runtime.device import Work

Digest = tuple[int, ...]  # a hash for each tensor

_LARGEST_KEPT = 1 << 30  # bytes of outputs
_SPARE = 4  # a copy takes at most one part in so many of the free memory


@dataclass(frozen=True)
class Kept:
    """The outputs of an earlier call."""

    what: str
    digest: Digest
    restore: Callable[[], None] | None  # puts them back into their buffers; None if there was no room for them


class Digests:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._device = bench, bench.context.device
        self._totals = self._device.allocate(4 * len(bench.memory.tensors))
        self._bound: dict[object, list[Work]] = {}

    def _launchers(self, role: Role) -> list[Work]:
        """Made once for each place of the buffers, as that takes longer than the digest of a small one."""
        bench = self._bench
        if (key := (role, *bench.memory.addresses.values())) not in self._bound:
            self._bound[key] = [
                bench.support_launcher(support.digest(self._device.info, tensor, self._totals + 4 * number))
                for number, tensor in enumerate(bench.memory.having(role))
            ]
        return self._bound[key]

    def of(self, role: Role) -> Digest:
        device, launchers = self._device, self._launchers(role)
        totals = np.empty(len(launchers), np.uint32)
        if launchers:
            device.queue_set(self._totals, 0, totals.nbytes)
            self._bench.run_support(launchers)
            device.download(totals.ctypes.data, self._totals, totals.nbytes)
        return tuple(totals.tolist())

    def keep(self, what: str, earlier: Kept | None = None) -> Kept:
        """Makes no copy of what is kept already."""
        device, memory, digest = self._device, self._bench.memory, self.of(Role.OUTPUT)
        outputs = memory.having(Role.OUTPUT)
        if earlier and earlier.digest == digest:
            return Kept(what, digest, earlier.restore)
        if sum(tensor.size for tensor in outputs) > min(_LARGEST_KEPT, device.free_memory() // _SPARE):
            return Kept(what, digest, None)
        copies = [(memory.addresses[tensor.name], device.allocate(tensor.size), tensor.size) for tensor in outputs]
        for address, copy, size in copies:
            device.queue_copy(copy, address, size)
        device.synchronize()

        def restore() -> None:
            for address, copy, size in copies:
                device.queue_copy(address, copy, size)

        return Kept(what, digest, restore)
