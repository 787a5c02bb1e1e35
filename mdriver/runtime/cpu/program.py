"""A kernel's library as it lies in memory."""

import ctypes
import functools
import re

from mdriver.runtime.cpu import elf
from mdriver.runtime.cpu.lines import source_line
from mdriver.runtime.names import demangled

EXTERN_SHARED = "mdriver_extern_shared"


class Program:
    def __init__(self, library: ctypes.CDLL, image: bytes) -> None:
        self._image = image
        self.entry, self.storage = (
            ctypes.cast(library[symbol], ctypes.c_void_p).value or 0 for symbol in ("mdriver_entry", "mdriver_storage")
        )

    @functools.cached_property
    def _symbols(self) -> list[elf.Symbol]:
        return [symbol for symbol in elf.symbols(self._image) if symbol.is_defined]

    @property
    def _base(self) -> int:
        return self.entry - next(symbol.value for symbol in self._symbols if symbol.name == "mdriver_entry")

    @property
    def memory(self) -> range:
        """Its code, its constants and its __device__ variables."""
        end = max(symbol.value + symbol.size for symbol in self._symbols if not symbol.is_thread_local)
        return range(self._base, self._base + end)

    def shared_variables(self, dynamic_bytes: int) -> dict[range, str]:
        """By their offsets in the thread-local storage. The executor's own has no name."""
        found = (symbol for symbol in self._symbols if symbol.is_thread_local and symbol.size)
        return dict(_described(symbol, dynamic_bytes) for symbol in found)

    def source_line(self, instruction: int) -> str | None:
        return source_line(self._image, instruction - self._base) if instruction in self.memory else None


def _described(symbol: elf.Symbol, dynamic_bytes: int) -> tuple[range, str]:
    if symbol.name == EXTERN_SHARED:
        return range(symbol.value, symbol.value + dynamic_bytes), "the launch's dynamic shared memory"
    name = re.sub(r".*::|\..*", "", demangled(symbol.name))
    is_own = symbol.name.startswith("_ZN8executor")
    return range(symbol.value, symbol.value + symbol.size), "" if is_own else f"the shared variable {name}"
