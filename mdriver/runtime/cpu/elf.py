"""The symbols of a kernel compiled for the host. pyelftools would add several milliseconds to every compile."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_SHT_SYMTAB, _STT_TLS, _SHN_UNDEF = 2, 6, 0


class Symbol(NamedTuple):
    name: str
    value: int
    size: int
    is_thread_local: bool
    is_defined: bool


def symbols(elf: bytes) -> Iterator[Symbol]:
    start, count = struct.unpack_from("<40xQ12xH", elf)
    sections = list(struct.iter_unpack("<4xI16xQQI20x", elf[start : start + 64 * count]))
    offset, length, link = next(rest for kind, *rest in sections if kind == _SHT_SYMTAB)
    _, names, _, _ = sections[link]
    for name, info, section, value, size in struct.iter_unpack("<IBxHQQ", elf[offset : offset + length]):
        text = elf[names + name : elf.index(0, names + name)].decode(errors="replace")
        yield Symbol(text, value, size, info & 15 == _STT_TLS, section != _SHN_UNDEF)
