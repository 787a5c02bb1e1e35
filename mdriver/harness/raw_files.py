"""Tensors to and from files that hold their elements in memory order, gaps included, a piece at a time."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.base.files import atomic_write
from mdriver.core.tensor import FP32, FP64, INT32, Tensor
from mdriver.harness import array_files
from mdriver.harness.buffers import DeviceTensors
from mdriver.host_ref.lib.boxes import offsets_in
from mdriver.host_ref.lib.data import Array, numpy_type, rounded
from mdriver.host_ref.lib.reference import Box, Expect, Place, pieces


def load(path: Path, memory: DeviceTensors, name: str) -> None:
    tensor = memory.tensors[name]
    try:
        with path.open("rb") as file:
            if array_files.is_array(file.peek()):
                return _load_array(path, memory, name)
            for window in pieces(tensor.extent):
                content = file.read(window.run * tensor.dtype.size)
                if len(content) < window.run * tensor.dtype.size:
                    raise UsageError(f"{path} has become too short for {name}")
                memory.write(name, window, np.frombuffer(content, numpy_type(tensor.dtype)))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def _load_array(path: Path, memory: DeviceTensors, name: str) -> None:
    array = array_files.open_array(path, tensor := memory.tensors[name])
    for window in pieces(tensor.extent):
        memory.write(name, window, array_files.elements(path, array, tensor, window.start, window.run))


def save(path: Path, memory: DeviceTensors, name: str, flag: str) -> None:
    with atomic_write(path, flag) as draft, draft.open("wb") as file:
        for window in pieces(memory.tensors[name].extent):
            file.write(memory.read(name, window).view(np.uint8).data)


@contextlib.contextmanager
def saving_references(paths: Mapping[str, Path], memory: DeviceTensors, flag: str) -> Iterator[Expect]:
    """In fp32, but fp64 stays so and integers are int32."""
    stored = {name: memory.tensors[name].dtype for name in paths}
    types = {name: INT32 if dtype.whole else FP64 if dtype == FP64 else FP32 for name, dtype in stored.items()}
    with contextlib.ExitStack() as stack:
        files = {}
        for name, path in paths.items():
            file = stack.enter_context(stack.enter_context(atomic_write(path, flag)).open("w+b"))
            # A mapped file that meets a full disk would end the process.
            os.posix_fallocate(file.fileno(), 0, memory.tensors[name].extent * types[name].size)
            files[name] = np.memmap(file, numpy_type(types[name]), "r+")

        def write(name: str, place: Place, expected: Array, arithmetic_error: Array) -> None:
            if name in files:
                files[name][offsets_of(memory.tensors[name], place)] = rounded(expected, types[name])

        yield write


def offsets_of(tensor: Tensor, place: Place) -> Array:
    if isinstance(place, Box):
        return offsets_in(tensor, place)
    runs = place.start + place.pitch * np.arange(place.shape[0])
    return (runs[:, None] + np.arange(place.run)).reshape(place.shape)
