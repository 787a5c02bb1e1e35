"""Tensors to and from files that hold their elements in memory order, gaps included, a piece at a time."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.base.files import atomic_write
from mdriver.core.tensor import FP32, FP64, INT32, DType, Tensor
from mdriver.harness import array_files, arrays
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.file_formats import ArrayFormat
from mdriver.host_ref.lib.boxes import offsets_in
from mdriver.host_ref.lib.data import Array, numpy_type, rounded
from mdriver.host_ref.lib.reference import Box, Expect, Place, pieces


def load(path: Path, memory: DeviceTensors, name: str) -> None:
    """The file of an op's own flag, which may also be a .npy."""
    tensor = memory.tensors[name]
    if ArrayFormat.of(path) is ArrayFormat.NPY:
        return arrays.write(memory, tensor, open_array(path, tensor), str(path), exactly=False)
    try:
        with path.open("rb") as file:
            for window in pieces(tensor.extent):
                content = file.read(window.run * tensor.dtype.size)
                if len(content) < window.run * tensor.dtype.size:
                    raise UsageError(f"{path} has become too short for {name}")
                memory.write(name, window, np.frombuffer(content, numpy_type(tensor.dtype)))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def open_array(path: Path, tensor: Tensor) -> Array:
    """Its values will be rounded, so nothing would show if they were really the bits of a type that NumPy lacks."""
    ((shape, stored),), dtype = array_files.headers(path).values(), numpy_type(tensor.dtype)
    assert isinstance(stored, np.dtype)
    may_be_bits = dtype.isbuiltin != 1 and stored.itemsize == dtype.itemsize and not stored.names
    if may_be_bits and stored.kind in "iu":
        raise UsageError(f"{path} holds {stored}, which may be values or the bits of {tensor.dtype.name}: save floats")
    read_as = dtype if may_be_bits and stored.kind == "V" else arrays.number_type(str(path), stored, tensor)
    arrays.check_shape(str(path), shape, tensor, or_flat=True)
    return array_files.read(path).view(read_as)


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
            files[name] = mapped(file, memory.tensors[name].extent, types[name])

        def write(name: str, place: Place, expected: Array, arithmetic_error: Array) -> None:
            if name in files:
                files[name][offsets_of(memory.tensors[name], place)] = rounded(expected, types[name])

        yield write


def mapped(file: BinaryIO, count: int, dtype: DType) -> Array:
    os.posix_fallocate(file.fileno(), 0, count * dtype.size)  # a mapped file that meets a full disk ends the process
    return np.memmap(file, numpy_type(dtype), "r+")


def offsets_of(tensor: Tensor, place: Place) -> Array:
    if isinstance(place, Box):
        return offsets_in(tensor, place)
    runs = place.start + place.pitch * np.arange(place.shape[0])
    return (runs[:, None] + np.arange(place.run)).reshape(place.shape)
