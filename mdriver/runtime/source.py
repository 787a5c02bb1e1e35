"""Where a kernel's code comes from: source that is specialised by constants, or a file that is compiled already."""

import functools
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mdriver.base.errors import RunError
from mdriver.runtime.names import check_kernel_name

# Whatever could name a file, so that most of what `#include MACRO` brings in is found too.
_FILE_NAME = re.compile(r'"([^"\n]+)"|include\s*<([^>\n]+)>|<([\w./+-]+\.\w+)>')
_INCLUDED = re.compile(rb'include[\s(]*["<]([\w./+-]{1,200})[">]')
_COMPUTED_INCLUDE = re.compile(rb"#\s*include\s+\w")
_COMMENT_OR_PRINTF = re.compile(rb"//[^\n]*|/\*.*?\*/|\b(printf)\s*\(", re.DOTALL)
_PACKAGE = Path(__file__).parents[1]
_OWN_FILES: dict[object, dict[Path, bytes]] = {}  # as searching for them takes longer than a small problem


@functools.lru_cache(256)
def _names_in(content: bytes) -> tuple[tuple[str, bool], ...]:
    """Each once, and whether it stands in quotes."""
    found = _FILE_NAME.findall(os.fsdecode(content))
    return tuple(dict.fromkeys((quoted or "".join(angled), bool(quoted)) for quoted, *angled in found))


def _as_path(place: str | Path) -> Path:
    """Path() would parse a path again, and each call of a probe makes several kernels."""
    return place if isinstance(place, Path) else Path(place)


@dataclass(frozen=True)
class Kernel:
    """A kernel in a HIP source file. Each constant becomes a macro."""

    source: Path
    name: str
    constants: Mapping[str, int | float | str] = field(default_factory=dict)
    include_dirs: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if isinstance(self.include_dirs, str | Path):
            raise TypeError("include_dirs must be a list of folders")
        object.__setattr__(self, "source", _as_path(self.source))
        object.__setattr__(self, "constants", dict(self.constants))
        object.__setattr__(self, "include_dirs", tuple(map(_as_path, self.include_dirs)))
        check_kernel_name(self.name)
        for name, value in self.constants.items():
            if not (isinstance(name, str) and name.isidentifier()):
                raise ValueError(f"a constant's name must be an identifier, not {name!r}")
            if not str(value).isprintable():
                raise ValueError(f"the constant {name} must be one line of text, not {value!r}")

    def options(self) -> list[str]:
        return [*self.defines(), *(f"-I{folder}" for folder in (self.source.parent, *self.include_dirs))]

    def defines(self) -> list[str]:
        return [
            f"-D{name}={int(value) if isinstance(value, bool) else value}" for name, value in self.constants.items()
        ]

    def files(self, more: Iterable[Path] = ()) -> dict[Path, bytes]:
        """The source and every file that it may include, with their content."""
        key = self.source, self.include_dirs, (more := tuple(more))
        if (known := _OWN_FILES.get(key)) and all(_read(file) == content for file, content in known.items()):
            return known
        if self.source.is_relative_to(_PACKAGE):  # among a user's, a new header may come to hide another
            _OWN_FILES[key] = self._search([self.source, *more], b"")  # no constant of ours names a file
            return _OWN_FILES[key]
        constants = "".join(f'\n"{value}" {value}' for value in self.constants.values() if isinstance(value, str))
        return self._search([self.source, *more], os.fsencode(constants))

    def _search(self, files: list[Path], constants: bytes) -> dict[Path, bytes]:
        # Plain strings, and each looked up once, as this runs for every kernel at every start.
        common, in_constants = tuple(map(str, (self.source.parent, *self.include_dirs))), _names_in(constants)
        resolved = functools.cache(os.path.realpath)

        @functools.cache
        def find(folder: str, name: str) -> str | None:
            if not os.path.isfile(place := os.path.join(folder, name)):  # noqa: PTH113, PTH118
                return None
            # A link is not followed, since the compiler looks for its includes beside the link.
            parent, own_name = os.path.split(place)
            return os.path.join(resolved(parent), own_name)  # noqa: PTH118

        contents: dict[Path, bytes] = {}
        seen = set(map(str, files))
        for file in files:
            contents[file], beside = _read(file), (str(file.parent), *common)
            for name, quoted in (*_names_in(contents[file]), *in_constants):
                found = next(filter(None, (find(folder, name) for folder in (beside if quoted else common))), None)
                if found and found not in seen:
                    seen.add(found)
                    files.append(Path(found))
        return contents

    def users_files(self) -> dict[Path, bytes]:
        return {file: content for file, content in self.files().items() if not file.is_relative_to(_PACKAGE)}

    def missing_headers(self) -> list[Path]:
        """The places where a new file would hide one of its headers, or be found by `__has_include`."""
        includes = (
            folder / os.fsdecode(name)
            for file, content in self.users_files().items()
            for name in _INCLUDED.findall(content)
            for folder in (file.parent, self.source.parent, *self.include_dirs)
        )
        return [path for path in dict.fromkeys(includes) if not (path.is_relative_to(_PACKAGE) or path.exists())]

    def has_computed_include(self) -> bool:
        """Then only the preprocessor knows all of its files."""
        return any(_COMPUTED_INCLUDE.search(content) for content in self.files().values())

    def source_digest(self, more: Iterable[Path] = ()) -> str:
        """A hash of `files`, wherever they are installed."""
        return _digest(self.files(more).values())

    def compile_error(self, message: str) -> RunError:
        has_keywords = any(file.name == "keywords.h" for file in self.files())
        hint = "" if has_keywords else "\nA kernel's source begins with #include <hip/hip_runtime.h>."
        return RunError(f"cannot compile {self.source.name}:\n{message}{hint}")

    def naming_error(self, message: str, naming_file: str) -> RunError | None:
        """If a compiler's first error is in the file that names the kernel."""
        first = next((line for line in message.splitlines() if "error: " in line), "")
        if naming_file not in first.partition("error: ")[0]:
            return None
        return RunError(
            f"there is no kernel {self.name} in {self.source.name}. A name must fit one __global__ function, "
            "with its namespace and template arguments, as in ops::rms<256>. "
            f"The compiler says: {first.partition('error: ')[2]}"
        )


class UsersKernel(Kernel):
    """Its name is looked up as C++ would, where a built-in kernel's is its symbol. On cpu its faults get a line."""

    def notes(self, backend: str) -> list[str]:
        if not any(any(_COMMENT_OR_PRINTF.findall(content)) for content in self.users_files().values()):
            return []
        if backend == "hip":
            return [f"Note: printf in {self.source.name} prints nothing on hip; use --backend cpu."]
        return [f"Note: printf in {self.source.name} goes to stderr, in dozens of calls; -V 0 -i 1 makes the fewest."]


@dataclass(frozen=True)
class CodeObject:
    """A kernel in an AMD code object, or in an offload bundle that holds one for the device."""

    path: Path
    name: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path))
        check_kernel_name(self.name)

    def read(self) -> bytes:
        return _read(self.path)

    def source_digest(self) -> str:
        return _digest([self.read()])


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror}") from error


def _digest(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in contents)).hexdigest()
