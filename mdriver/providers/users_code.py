"""Runs a user's Python file so that it disturbs neither the results nor another user's file."""

import contextlib
import stat
import sys
import traceback
import types
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mdriver.base import digests
from mdriver.base.errors import MdriverError, UsageError, UsersCodeError
from mdriver.providers.opened_files import noting_files
from mdriver.providers.provider import Provider

_LARGEST = 16 << 20
_FILES_READ: dict[Path, dict[str, str]] = defaultdict(dict)  # by solver file, even if that did not load


@dataclass(frozen=True)
class UsersFile(Provider):
    path: Path

    runs_users_code = reads_variables = True

    @property
    def owner(self) -> str:
        return self.path.name

    @property
    def files(self) -> Sequence[Path]:
        return [self.path]

    def files_read(self) -> Mapping[str, str]:
        return dict(_FILES_READ[self.path])

    def check(self) -> None:
        _read(self.path)


def _read(path: Path) -> bytes:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode) or status.st_size > _LARGEST:
            raise UsageError(f"--solver: cannot read {path}: it must be a regular file of at most {_LARGEST >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"--solver: cannot read {path}: {error.strerror}") from error


class UsersCode:
    def __init__(self, path: Path) -> None:
        self.files_read = _FILES_READ[path]
        self._path, self.folder = path, path.resolve().parent
        self._neighbours: dict[str, types.ModuleType] = {}

    def execute(self) -> types.ModuleType:
        source = _read(self._path)
        self.files_read[str(self._path.absolute())] = digests.of_text(source)
        # Not imported: the file's name may be another module's, and bytecode can outlive an edit.
        module = types.ModuleType(f"mdriver_solver_{len(sys.modules)}")
        module.__file__ = str(self.folder / self._path.resolve().name)
        sys.modules[module.__name__] = module
        exec(compile(source, str(self._path), "exec", dont_inherit=True), vars(module))
        return module

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """What it prints stays out of the results, and what it raises names its line."""
        hidden = {name: sys.modules[name] for name in self._neighbours if name in sys.modules}
        sys.modules.update(self._neighbours)  # they are its alone: another solver may have its own of the same names
        try:
            with contextlib.redirect_stdout(sys.stderr), noting_files(self.files_read):
                yield
        except MdriverError:
            raise
        except (Exception, SystemExit) as error:
            raise UsersCodeError(f"--solver: {self._explanation(error)}") from error
        finally:
            for name in self._neighbours:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Guarded, and able to import new modules from beside the file. That is too slow for what is timed."""
        with self.guarded(), self._own_imports():
            yield

    @contextlib.contextmanager
    def _own_imports(self) -> Iterator[None]:
        others, wrote_no_bytecode = set(sys.modules), sys.dont_write_bytecode
        sys.path.insert(0, str(self.folder))
        sys.dont_write_bytecode = True
        try:
            yield
        finally:
            sys.dont_write_bytecode = wrote_no_bytecode
            sys.path.remove(str(self.folder))
            new = sys.modules.keys() - others
            beside = {*self._neighbours, *(name for name in new if self._lies_beside(sys.modules[name]))}
            self._neighbours |= {name: sys.modules[name] for name in new if name.partition(".")[0] in beside}

    def _lies_beside(self, module: types.ModuleType) -> bool:
        spec = getattr(module, "__spec__", None)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        return any(Path(place).parent == self.folder for place in places if place)

    def _explanation(self, error: BaseException) -> str:
        if isinstance(error, SyntaxError):
            return f"{error.filename or self._path}:{error.lineno or 1}: {type(error).__name__}: {error.msg}"
        files = {str(self._path), *(getattr(module, "__file__", None) for module in self._neighbours.values())}
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.filename in files or Path(frame.filename).parent == self.folder]
        if not theirs:
            return f"{self._path}: {error}"
        return f"{theirs[-1].filename}:{theirs[-1].lineno}: {type(error).__name__}: {error}"
