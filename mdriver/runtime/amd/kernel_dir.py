"""A folder of precompiled code objects, and its manifest. docs/precompiling.md gives the format."""

import contextlib
import dataclasses
import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mdriver import __version__
from mdriver.base.errors import MdriverError, RunError, UsageError
from mdriver.base.files import atomic_write, make_writable_folder
from mdriver.runtime.amd import code_object
from mdriver.runtime.compiler import CodeSource
from mdriver.runtime.names import as_file_name
from mdriver.runtime.source import Kernel

FORMAT = 1
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Entry:
    arch: str
    source: str
    kernel: str
    constants: str
    source_sha256: str
    file: str
    sha256: str
    compiler: str
    mdriver: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.source, self.kernel, self.constants


def _key(kernel: Kernel) -> tuple[str, str, str]:
    return kernel.source.name, kernel.name, " ".join(kernel.defines())


def _read_manifest(folder: Path, kind: type[MdriverError]) -> list[Entry]:
    path = folder / _MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise kind(f"{path} has format {manifest['format']}, and this mdriver reads up to {FORMAT}")
        names = [field.name for field in dataclasses.fields(Entry)]
        return [Entry(*(str(entry[name]) for name in names)) for entry in manifest["objects"]]
    except FileNotFoundError as error:
        raise kind(f"{path} is missing: `mdriver compile` makes a folder of code objects") from error
    except OSError as error:
        raise kind(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise kind(f"{path} is damaged, or not mdriver's ({error!r}): compile into an empty folder") from error


class KernelDir(CodeSource):
    """Takes the compiler's place in a run."""

    def __init__(self, folder: Path, arch: str) -> None:
        self._folder, self._arch = folder, arch
        entries = _read_manifest(folder, RunError)
        self._entries: dict[tuple[str, str, str], list[Entry]] = {}
        for entry in entries:
            if entry.arch == arch:
                self._entries.setdefault(entry.key, []).append(entry)
        if not self._entries:
            archs = ", ".join(sorted({entry.arch for entry in entries})) or "no target"
            raise RunError(f"wrong target: {folder} is for {archs}, and the device is {arch}; {self._remedy}")
        compilers = sorted({entry.compiler for entry in entries if entry.arch == arch})
        self.version = f"{' and '.join(compilers)}, precompiled"

    @property
    def _remedy(self) -> str:
        return f"run `mdriver compile FILE --arch {self._arch} -o {self._folder}` with this command in FILE"

    def offers(self, kernel: Kernel) -> bool:
        return _key(kernel) in self._entries

    def build(self, kernel: Kernel) -> bytes:
        if not self.offers(kernel):
            raise self._error(f"missing code object: {self._folder} has no {kernel.name} for this problem")
        versions, digest = self._entries[_key(kernel)], kernel.source_digest()
        entry = next((entry for entry in versions if entry.source_sha256 == digest), versions[-1])
        path = self._folder / entry.file
        if entry.source_sha256 != digest:
            other = f"another version of {entry.source} or its headers, by mdriver {entry.mdriver}"
            raise self._error(f"stale code object: {path} was built from {other}")
        try:
            image = path.read_bytes()
        except (OSError, ValueError) as error:
            raise self._error(f"missing code object: {error}") from error
        if hashlib.sha256(image).hexdigest() != entry.sha256:
            raise self._error(self._what_is_wrong(path, image))
        return image

    def _what_is_wrong(self, path: Path, image: bytes) -> str:
        with contextlib.suppress(RunError):
            if (arch := code_object.describe(image).arch) != self._arch:
                return f"wrong target: {path} is for {arch}, and the device is {self._arch}"
        return f"damaged code object: {path} does not match its checksum in {_MANIFEST}"

    def _error(self, message: str) -> RunError:
        return RunError(f"{message}; {self._remedy}")


class KernelDirWriter:
    """Adds to a folder. What is there already stays."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        make_writable_folder("-o", folder)
        self._earlier_entries()  # a manifest that must not be replaced is refused before any work

    def _earlier_entries(self) -> list[Entry]:
        return _read_manifest(self._folder, UsageError) if os.path.lexists(self._folder / _MANIFEST) else []

    def write_object(self, arch: str, kernel: Kernel, image: bytes, compiler: str) -> Entry:
        """Named by its content, so that it never replaces one that the manifest lists."""
        checksum = hashlib.sha256(image).hexdigest()
        file = f"{arch}/{as_file_name(kernel.name)[:100]}-{checksum[:16]}.co"
        self._write(file, image)
        return Entry(arch, *_key(kernel), kernel.source_digest(), file, checksum, compiler, __version__)

    def add_to_manifest(self, entries: Iterable[Entry]) -> None:
        import fcntl

        lock = os.open(self._folder, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # a file system without locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            merged = {(e.arch, e.key, e.source_sha256): e for e in (*self._earlier_entries(), *entries)}
            manifest = {"format": FORMAT, "objects": [dataclasses.asdict(entry) for entry in merged.values()]}
            self._write(_MANIFEST, json.dumps(manifest, indent=1).encode())
        finally:
            os.close(lock)

    def _write(self, file: str, content: bytes) -> None:
        with atomic_write(self._folder / file) as draft:
            draft.write_bytes(content)
