"""The flags with which an op reads and writes raw files. All files are checked before anything runs."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.base.files import make_writable_folder
from mdriver.core.flags import Flag, Values
from mdriver.core.problem import Problem
from mdriver.core.tensor import Tensor
from mdriver.harness.settings import Job, RawFiles, Settings


@dataclass(frozen=True)
class RawFlags:
    """The mappings are by tensor, and files are named as `dump_NAME.bin`."""

    dump: Flag  # a switch for the working directory, or a folder
    dumps: Mapping[str, str]
    references: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[str, Flag] = field(default_factory=dict)

    def jobs(self, problems: Sequence[Problem], settings: Settings, flags: Values, notes: list[str]) -> Iterator[Job]:
        tensors = {tensor.name: tensor for problem in problems for tensor in problem.tensors}
        named = {name: flags[flag.long] for name, flag in self.inputs.items() if flags[flag.long]}
        for name, path in named.items():
            if name in tensors:
                check_input(self.inputs[name], path, tensors[name], notes)
            else:
                notes.append(unread_note(self.inputs[name], name))
        asked = flags[self.dump.long]
        folder = asked if isinstance(asked, Path) else Path()
        if asked:
            make_writable_folder(str(self.dump), folder)

        def files(stems: Mapping[str, str], names: Sequence[str]) -> dict[str, Path]:
            paths = {name: folder / f"dump_{stems[name]}.bin" for name in names if asked and name in stems}
            return sparing(named, paths, self.dump, self.inputs.__getitem__)

        unwritten = set(tensors)  # the first pass that has a tensor writes it
        for problem in problems:
            names = [tensor.name for tensor in problem.tensors]
            new = [name for name in names if name in unwritten]
            unwritten -= set(names)
            inputs = {name: named[name] for name in names if name in named}
            raw = RawFiles(inputs, files(self.dumps, new), files(self.references, new if settings.verify else []))
            words = (word for name, path in inputs.items() for word in (self.inputs[name].token, str(path)))
            yield Job(problem, replace(settings, raw=raw, to_reproduce=tuple(words)))


def unread_note(flag: Flag, name: str) -> str:
    return f"Note: {flag} has no effect, as none of these passes reads {name}."


def check_input(flag: Flag, path: Path, tensor: Tensor, notes: list[str]) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{flag}: {path} is not a regular file")
        path.open("rb").close()
    except (OSError, ValueError) as error:
        raise UsageError(f"{flag}: cannot read {path}: {getattr(error, 'strerror', error)}") from error
    needs = f"{tensor.name} is {'x'.join(map(str, tensor.shape))} in {tensor.dtype.name}, which takes {tensor.size}"
    if status.st_size < tensor.size:
        raise UsageError(f"{flag}: {path} is too short: it has {status.st_size} bytes, and {needs}")
    if status.st_size > tensor.size:
        notes.append(f"Note: {flag}: only the start of {path} is read: it has {status.st_size} bytes, and {needs}.")


def sparing(
    inputs: Mapping[str, Path], outputs: Mapping[str, Path], dump: Flag, flag_of: Callable[[str], Flag]
) -> dict[str, Path]:
    """No output replaces an input. A tensor that was loaded from its own dump needs none."""
    kept = dict(outputs)
    for name, output in outputs.items():
        present = (source for source, path in inputs.items() if os.path.exists(path) and os.path.exists(output))  # noqa: PTH110
        sources = [source for source in present if output.samefile(inputs[source])]
        if name in sources:
            del kept[name]
        elif sources:
            raise UsageError(
                f"{dump.token} would replace {output}, which {flag_of(sources[0])} reads: rename that file"
            )
    return kept
