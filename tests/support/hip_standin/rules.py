"""What the stand-in demands of memory, code objects and launches: all that HIP does, and more."""

import ctypes
import io
import math
import mmap
from dataclasses import dataclass

import msgpack
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONFIGURATION, NO_DEVICE, INVALID_DEVICE = 1, 2, 9, 100, 101
INVALID_IMAGE, NO_BINARY, INVALID_HANDLE, NOT_FOUND, NOT_READY, CAPTURING = 200, 209, 400, 500, 600, 900
# EF_AMDGPU_MACH, from LLVM's guide to the AMDGPU back end
MACHINES = {"gfx908": 0x30, "gfx1030": 0x36, "gfx90a": 0x3F, "gfx1100": 0x41, "gfx1151": 0x4A, "gfx942": 0x4C}
MACHINES |= {"gfx1201": 0x4E, "gfx950": 0x4F}
FENCE = 1 << 20


class Refusal(Exception):
    def __init__(self, status, reason=""):
        self.status, self.reason = status, reason


class MemoryFault(Exception):
    """Raised by the function that runs a launch. The caller is then aborted, as by the real runtime."""


def require(condition, status, reason):
    if not condition:
        raise Refusal(status, reason)


class Allocation:
    """Device memory, at a true address of the device program, between unmapped pages that begin `margin` away."""

    def __init__(self, size, margin):
        pages = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        self._map = mmap.mmap(-1, pages + 2 * FENCE, flags=mmap.MAP_PRIVATE)
        self.address, self.size = ctypes.addressof(ctypes.c_char.from_buffer(self._map)) + FENCE, size
        for fence in (self.address - FENCE, self.address + pages + margin):
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), FENCE - margin, 0)
        ctypes.memset(self.address, 0xA5, min(size, 1 << 22))  # hipMalloc promises no zeros
        self.host_address = None

    def holds(self, address, size=0):
        return self.address <= address and address + size <= self.address + self.size


class Module:
    def __init__(self, image, arch, wave):
        self.image = image
        try:
            self.elf = ELFFile(io.BytesIO(image))
            notes = [note for section in self.elf.iter_sections("SHT_NOTE") for note in section.iter_notes()]
            (metadata,) = (msgpack.unpackb(note["n_descdata"]) for note in notes if note["n_type"] == 32)
        except (ELFError, ValueError) as error:
            raise Refusal(INVALID_IMAGE, f"not a code object: {error}") from error
        header = self.elf.header
        require(
            (header["e_machine"], header["e_type"]) == ("EM_AMDGPU", "ET_DYN"), INVALID_IMAGE, "not linked AMD code"
        )
        require(header["e_ident"]["EI_ABIVERSION"] <= 3, INVALID_IMAGE, "ROCm 6.3 loads no code object after version 5")
        require(header["e_flags"] & 0xFF == MACHINES[arch], NO_BINARY, f"{metadata['amdhsa.target']} is not {arch}")
        self.kernels = {kernel[".name"]: kernel for kernel in metadata["amdhsa.kernels"]}
        require(all(k[".wavefront_size"] == wave for k in self.kernels.values()), INVALID_IMAGE, "another wave width")

    def entry(self, name):
        require(name in self.kernels, NOT_FOUND, f"no kernel {name}")
        return self.kernels[name]


@dataclass(frozen=True)
class Launch:
    """What the function given to `serve` runs. Its pointers are addresses in the device program."""

    arch: str
    module: Module
    name: str
    blocks: tuple
    threads: tuple
    shared: int  # dynamic LDS, in bytes
    arguments: bytes  # without the hidden ones
    allocations: tuple

    @property
    def metadata(self):
        return self.module.kernels[self.name]

    def check(self, lds_bytes):
        sizes = (*self.blocks, *self.threads)
        require(all(sizes), INVALID_VALUE, "an empty grid or block")
        fits = all(blocks * threads < 2**32 for blocks, threads in zip(self.blocks, self.threads, strict=True))
        require(
            fits and self.blocks[0] < 2**31 and max(self.blocks[1:]) < 2**16, INVALID_CONFIGURATION, "grid too large"
        )
        most = min(1024, self.metadata[".max_flat_workgroup_size"])
        require(math.prod(self.threads) <= most, INVALID_CONFIGURATION, f"{self.name} takes {most} threads at most")
        lds = self.metadata[".group_segment_fixed_size"] + self.shared
        require(lds <= lds_bytes, INVALID_VALUE, f"{lds} bytes of LDS")

        own = [arg for arg in self.metadata.get(".args", []) if not arg[".value_kind"].startswith("hidden_")]
        end = max((arg[".offset"] + arg[".size"] for arg in own), default=0)
        require(len(self.arguments) == end, INVALID_VALUE, f"{len(self.arguments)} bytes of arguments, not {end}")
        for number, arg in enumerate(own, start=1):
            pointer = int.from_bytes(self.arguments[arg[".offset"] :][: arg[".size"]], "little")
            if arg[".value_kind"] == "global_buffer" and pointer:
                known = any(allocation.holds(pointer) for allocation in self.allocations)
                require(known, INVALID_VALUE, f"argument {number} of {self.name} is no device pointer")
