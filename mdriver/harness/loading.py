"""Puts the user's own inputs into a job's buffers, and keeps them as they are."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.core.tensor import Role
from mdriver.harness import array_files, arrays, raw_files
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.file_formats import ArrayFormat
from mdriver.harness.job import Data
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Memory, Window


def load(data: Data, memory: DeviceTensors) -> None:
    for name, path in data.files.items():
        if name not in data.members:
            raw_files.load(path, memory, name)
            continue
        member, tensor = data.members[name], memory.tensors[name]
        try:
            array, what = array_files.read(path, member), array_files.title(path, member)
            arrays.check_shape(what, array.shape, tensor)  # the file may have changed since it was parsed
            arrays.write(memory, tensor, array, what, exactly=True)
        except UsageError as error:
            raise UsageError(f"--load: {error}") from error


def host_bytes(data: Data) -> int:
    """An array of an .npz is read whole."""
    loaded = ((data.files[name], member) for name, member in data.members.items())
    zipped = ((path, member) for path, member in loaded if ArrayFormat.of(path) is ArrayFormat.NPZ)
    headers = (array_files.headers(path).get(member) for path, member in zipped)
    return max((header.size for header in headers if header), default=0)


def notes(data: Data, memory: DeviceTensors, pass_name: str) -> Sequence[str]:
    by_file: dict[Path, list[str]] = defaultdict(list)
    for name in filter(data.members.__contains__, data.files):
        by_file[data.files[name]].append(name)
    sources = " and ".join(f"{', '.join(names)} from {path}" for path, names in by_file.items())
    others = ", ".join(tensor.name for tensor in memory.having(Role.INPUT) if tensor.name not in data.files)
    loaded = f"Note: {pass_name} reads {sources}" + f", and generates {others}" * bool(others) + "."
    of_flags = (f"Read data from input file {path}" for name, path in data.files.items() if name not in data.members)
    return [*of_flags, *[loaded] * bool(by_file)]


@dataclass(frozen=True)
class Sparing:
    """Through it, a reference can adjust only the inputs that are not the user's."""

    memory: Memory
    loaded: Collection[str]

    def read(self, name: str, window: Window) -> Array:
        return self.memory.read(name, window)

    def write(self, name: str, window: Window, values: Array) -> None:
        if name not in self.loaded:
            self.memory.write(name, window, values)
