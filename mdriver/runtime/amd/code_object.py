"""What an AMD code object says of itself: MessagePack in an ELF note, as LLVM's guide to AMDGPU describes it."""

import hashlib
import io
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mdriver.base.errors import RunError
from mdriver.runtime.launch import Parameter
from mdriver.runtime.names import are_alike, kernel_name_of

_METADATA_NOTE = 32  # NT_AMDGPU_METADATA
_BUNDLE, _COMPRESSED_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_ENTRY_POINTER = "mdriver_entry_"


@dataclass(frozen=True)
class KernelFacts:
    parameters: list[Parameter]  # without the hidden ones, which the runtime adds
    most_threads: int
    vector_registers: int  # with the accumulation registers, where the two share a file
    scalar_registers: int
    lds_bytes: int  # static
    scratch_bytes: int  # for each thread
    vector_spills: int
    scalar_spills: int


@dataclass(frozen=True)
class Contents:
    arch: str
    kernels: Mapping[str, KernelFacts]  # by symbol
    entries: Mapping[str, str]  # the symbol that each of entry.hip's pointers holds

    def kernel(self, name: str) -> KernelFacts:
        return self.kernels[self.symbol(name)]

    def symbol(self, name: str) -> str:
        if (symbol := self.entries.get(entry_pointer(name), name)) in self.kernels:
            return symbol
        names = {symbol: kernel_name_of(symbol) for symbol in self.kernels}
        fitting = [symbol for symbol in names if are_alike(names[symbol], name)]
        if len(fitting) > 1:
            raise RunError(f"the code object has several kernels {name}: name one of {', '.join(fitting)}")
        if not fitting:
            raise RunError(f"there is no kernel {name} in the code object, only {', '.join(names.values()) or 'data'}")
        return fitting[0]


def entry_pointer(name: str) -> str:
    """The variable in which entry.hip leaves the address of the kernel of this name."""
    return _ENTRY_POINTER + hashlib.sha256(name.encode()).hexdigest()[:16]


def describe(image: bytes, origin: object = "the code object") -> Contents:
    import msgpack
    from elftools.elf.elffile import ELFFile

    try:
        elf = ELFFile(io.BytesIO(image))
        if (elf["e_machine"], elf["e_type"]) != ("EM_AMDGPU", "ET_DYN"):
            raise RunError(
                f"wrong target: {origin} is not a linked AMD code object ({elf['e_machine']}, {elf['e_type']})"
            )
        sections: list[Any] = list(elf.iter_sections("SHT_NOTE"))
        notes = (note for section in sections for note in section.iter_notes() if note["n_type"] == _METADATA_NOTE)
        metadata = [msgpack.unpackb(note["n_descdata"]) for note in notes]
        kernels = {kernel[".name"]: _facts(kernel) for part in metadata for kernel in part["amdhsa.kernels"]}
        return Contents(_arch(metadata[0]["amdhsa.target"]), kernels, _entries(elf))
    except RunError:
        raise
    except Exception as error:  # parsers raise all kinds on damaged input
        raise RunError(f"{origin} is damaged, or no code object of version 4 or later ({error})") from error


def for_target(content: bytes, arch: str, path: Path) -> bytes:
    """The code object for this target, in a file that may be an offload bundle, as `hipcc --genco` writes."""
    if content.startswith(_COMPRESSED_BUNDLE):
        raise RunError(f"{path} is a compressed bundle: build it with --no-offload-compress")
    images = list(_unbundle(content, path)) if content.startswith(_BUNDLE) else [content]
    archs = [describe(image, path).arch for image in images]
    # A generic target covers a family, and the runtime knows which.
    fitting = [other for other in archs if other == arch] or [other for other in archs if other.endswith("-generic")]
    if not fitting:
        raise RunError(f"wrong target: {path} is for {', '.join(archs) or 'no GPU'}, and the device is {arch}")
    if len(fitting) > 1:
        raise RunError(f"{path} holds several code objects that may fit {arch}: build it for plain {arch}")
    return images[archs.index(fitting[0])]


def _unbundle(bundle: bytes, path: Path) -> Iterator[bytes]:
    file = io.BytesIO(bundle[len(_BUNDLE) :])
    try:
        for _ in range(*struct.unpack("<Q", file.read(8))):
            offset, size, name_size = struct.unpack("<3Q", file.read(24))
            if b"amdgcn" in file.read(name_size):
                yield bundle[offset : offset + size]
    except (struct.error, OverflowError) as error:
        raise RunError(f"{path} is damaged: its list of contents is cut off") from error


def _entries(elf: Any) -> dict[str, str]:
    table, relocations = elf.get_section_by_name(".dynsym"), elf.get_section_by_name(".rela.dyn")
    if table is None or relocations is None:
        return {}
    symbols = list(table.iter_symbols())
    names = {symbol["st_value"]: symbol.name for symbol in symbols}
    pointers = (
        (names.get(one["r_offset"], ""), names.get(symbols[one["r_info_sym"]]["st_value"] + one["r_addend"], ""))
        for one in relocations.iter_relocations()
    )
    return {pointer: target for pointer, target in pointers if pointer.startswith(_ENTRY_POINTER)}


def _arch(target: str) -> str:
    return target.partition("--")[2].partition(":")[0]


def _facts(kernel: Mapping[str, Any]) -> KernelFacts:
    own = (argument for argument in kernel.get(".args", ()) if not argument[".value_kind"].startswith("hidden_"))
    return KernelFacts(
        parameters=[Parameter(argument[".offset"], argument[".size"]) for argument in own],
        most_threads=kernel[".max_flat_workgroup_size"],
        vector_registers=kernel[".vgpr_count"],
        scalar_registers=kernel[".sgpr_count"],
        lds_bytes=kernel[".group_segment_fixed_size"],
        scratch_bytes=kernel[".private_segment_fixed_size"],
        vector_spills=kernel.get(".vgpr_spill_count", 0),
        scalar_spills=kernel.get(".sgpr_spill_count", 0),
    )
