"""A kernel as the compilers see it: one entry point in one file, specialised by constants."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Kernel:
    source: Path
    name: str
    constants: Mapping[str, int | str] = field(default_factory=dict)
    include_dirs: tuple[Path, ...] = ()

    def options(self) -> list[str]:
        return [*self.defines(), *(f"-I{folder}" for folder in (self.source.parent, *self.include_dirs))]

    def defines(self) -> list[str]:
        return [
            f"-D{name}={int(value) if isinstance(value, bool) else value}" for name, value in self.constants.items()
        ]

    def source_digest(self, more_files: Iterable[Path] = ()) -> str:
        """A hash of the source and of every file that it includes, wherever they are installed."""
        folders = (self.source.parent, *self.include_dirs)
        digest = hashlib.sha256()
        files = [self.source, *more_files]
        for file in files:
            text = file.read_bytes()
            digest.update(hashlib.sha256(text).digest())
            for name in _INCLUDE.findall(text):
                candidates = (folder / name.decode() for folder in (file.parent, *folders))
                found = next((path.resolve() for path in candidates if path.is_file()), None)
                if found and found not in files:
                    files.append(found)
        return digest.hexdigest()
