"""The stand-in runtime, with the further calls and the liberties that the real MIOpen takes."""

import ctypes
import functools
import os
from pathlib import Path

from tests.support.hip_standin import runtime
from tests.support.hip_standin.rules import INVALID_HANDLE, INVALID_VALUE, require
from tests.support.hip_standin.runtime import MEMORY, TO_DEVICE, TO_HOST, WITHIN_DEVICE, Int32, Runtime, log
from tests.support.real_miopen.kernels import HostLaunch, HostModule

X86_64 = 62
MAX_GRID_X, MAX_SHARED_MEMORY, COMPUTE_UNITS, WARP_SIZE = 29, 74, 63, 87  # hipDeviceAttribute_t


def serve(unoptimised=False):
    @functools.cache
    def host():
        from tests.support.hip_standin.device import Host  # late, as the original driver has no use for it

        return Host(unoptimised)

    os.environ.pop("CCC_OVERRIDE_OPTIONS", None)
    runtime.serve(lambda launch: launch.run() if isinstance(launch, HostLaunch) else host().execute(launch), ForMiopen)


class ForMiopen(Runtime):
    margin = 64 << 10  # some of its kernels read a little outside a buffer, which a GPU forgives

    def find(self, kind, handle):
        return None if (kind, handle) == ("stream", 0) else super().find(kind, handle)

    def finish(self):
        """The library may keep its kernels until the process ends, and the original driver keeps its streams."""
        for key, thing in list(self.live.items()):
            if key[0] == "stream" or isinstance(thing, HostModule):
                del self.live[key]
        super().finish()

    def hipInit(self, flags: Int32):
        pass

    def hipGetDevice(self, out):
        self.caller.put(out, "i", self.current)

    def hipDeviceTotalMem(self, out, device: Int32):
        self.caller.put(out, "Q", MEMORY)

    def hipDeviceGetAttribute(self, out, attribute: Int32, device: Int32):
        # It picks its kernels by the compute units, so it is told those of an MI300X, not STANDIN_UNITS.
        units = int(os.environ.get("REAL_MIOPEN_UNITS", "304"))
        known = {MAX_GRID_X: 2**31 - 1, MAX_SHARED_MEMORY: self.lds_bytes, COMPUTE_UNITS: units, WARP_SIZE: self.wave}
        if attribute in known:
            self.caller.put(out, "i", known[attribute])
        else:
            super().hipDeviceGetAttribute(out, attribute, device)

    def hipMemPtrGetInfo(self, address, out):
        require(("buffer", address) in self.live, INVALID_VALUE, "")
        self.caller.put(out, "Q", self.live["buffer", address].size)

    def hipMemcpy(self, target, source, size, kind: Int32):
        if kind == WITHIN_DEVICE:
            self.hipMemcpyAsync(target, source, size, kind, 0)
            self.drain()
        else:
            super().hipMemcpy(target, source, size, kind)

    def hipMemcpyWithStream(self, target, source, size, kind: Int32, stream):
        self.find("stream", stream)
        self.hipMemcpy(target, source, size, kind)

    def hipMemcpyAsync(self, target, source, size, kind: Int32, stream):
        if kind == TO_DEVICE:
            staged = self.caller.read(source, size)
            self.enqueue(stream, lambda: ctypes.memmove(self.on_device(target, size), staged, size))
        elif kind == TO_HOST:
            self.hipMemcpyWithStream(target, source, size, kind, stream)
        else:
            super().hipMemcpyAsync(target, source, size, kind, stream)

    def module_of(self, image):
        return HostModule(image) if image[18] == X86_64 else super().module_of(image)

    def hipModuleLoad(self, out, path):
        self.acquire(out, "module", self.module_of(Path(self.caller.text(path)).read_bytes()))

    def hipExtModuleLaunchKernel(
        self, function, x: Int32, y: Int32, z: Int32, i: Int32, j: Int32, k: Int32,
        lds, stream, pointers, extra, start, stop
    ):  # fmt: skip
        require(function in self.functions, INVALID_HANDLE, "no such function")
        launch = HostLaunch(*self.functions[function], (x, y, z), (i, j, k), self.arguments(pointers, extra), self.wave)
        launch.check()
        log(launch.name, -(-x // i))
        if start:
            self.hipEventRecord(start, stream)
        self.enqueue(stream, lambda: self.run(launch))
        if stop:
            self.hipEventRecord(stop, stream)

    def hipStreamCreateWithFlags(self, out, flags: Int32):
        self.hipStreamCreate(out)

    def hipStreamWaitEvent(self, stream, event, flags: Int32):
        """All streams share one queue."""
        self.find("stream", stream), self.find("event", event)

    def hipEventCreate(self, out):
        self.hipEventCreateWithFlags(out, 0)

    def hipEventSynchronize(self, event):
        self.find("event", event)
        self.drain()
