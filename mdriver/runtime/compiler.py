"""The compiler contract, and the disposable cache of code objects behind it."""

import contextlib
import hashlib
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from mdriver.base import machine
from mdriver.base.errors import RunError
from mdriver.base.files import atomic_write
from mdriver.runtime.names import as_file_name
from mdriver.runtime.source import Kernel, UsersKernel

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_NARROW_RESULTS = "MDRIVER_NARROW_RESULTS"
_unwritten: dict[str, bytes] = {}  # what the folder could not take
_building: dict[str, threading.Lock] = {}  # kernels of one source may share a code object


class CodeSource(ABC):
    """Where a device gets the code for a kernel."""

    version: str  # of the compiler

    @abstractmethod
    def build(self, kernel: Kernel) -> bytes: ...

    def build_all(self, kernels: Sequence[Kernel], threads: int) -> None:
        """Side by side, into the cache."""
        with ThreadPoolExecutor(threads) as pool:
            list((pool.map if len(kernels) > 1 else map)(self.build, kernels))

    def offers(self, kernel: Kernel) -> bool:
        return True


class Compiler(CodeSource):
    options: tuple[str, ...]  # the target included
    own_sources: tuple[Path, ...] = ()  # what the back end compiles into every kernel
    whole_files = True  # whether a code object holds all kernels of its source

    @abstractmethod
    def compile(self, kernel: Kernel) -> bytes: ...

    def build(self, kernel: Kernel) -> bytes:
        """The kernel's code object, from the cache when a sound one is there."""
        name = self._cache_name(kernel)
        with _building.setdefault(name, threading.Lock()):
            if (image := _cached(name)) is None:
                image = self._compile_with_fitting_types(kernel)
                # Kept only if every file is known, and none was saved while it was being compiled.
                if not kernel.has_computed_include() and self._cache_name(kernel) == name:
                    _keep(name, image)
        return image

    def has_built(self, kernel: Kernel) -> bool:
        return _cached(self._cache_name(kernel)) is not None

    def _compile_with_fitting_types(self, kernel: Kernel) -> bytes:
        """The product of two halves is a float, so `c ? a * b : a` is ambiguous. Such a file gets HIP's own types."""
        try:
            return self.compile(kernel)
        except RunError as error:
            if _NARROW_RESULTS in kernel.constants or not any(
                file.match("hip/detail/narrow.h") for file in kernel.files()
            ):
                raise
            try:
                return self.compile(replace(kernel, constants={**kernel.constants, _NARROW_RESULTS: 1}))
            except RunError as other:
                raise min(error, other, key=lambda one: str(one).count("error")) from None

    def _cache_name(self, kernel: Kernel) -> str:
        name = kernel.source.stem if self.whole_files else kernel.name
        if isinstance(kernel, UsersKernel):  # its name chooses what is instantiated, and messages show its file's
            name = f"{kernel.name} {kernel.source.name}"
        identity = (self.version, self.options, name, kernel.defines(), kernel.source_digest(self.own_sources))
        return f"{as_file_name(name)[:50]}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}.bin"


def cache_folder() -> Path | None:
    named = os.environ.get("MDRIVER_CACHE_DIR")
    return Path(named) if named else machine.user_folder("XDG_CACHE_HOME", "~/.cache")


def _keep(name: str, image: bytes) -> None:
    _unwritten[name] = image
    if folder := cache_folder():
        with contextlib.suppress(RunError):  # a cache that cannot be written costs only time
            with atomic_write(folder / name) as draft:
                draft.write_bytes(hashlib.sha256(image).digest() + image)
            _unwritten.pop(name, None)


def _cached(name: str) -> bytes | None:
    folder = cache_folder()
    return _unwritten.get(name) or (_read(folder / name) if folder else None)


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, image = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return image if hashlib.sha256(image).digest() == checksum else None
