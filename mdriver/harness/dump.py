"""Writes a pass's tensors and their reference as an .npz file, a piece at a time."""

import contextlib
import itertools
import math
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.base.files import atomic_write, make_writable_folder
from mdriver.core.tensor import FP32, FP64, Role, Tensor
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.raw_files import mapped, offsets_of
from mdriver.host_ref.lib.boxes import offsets_in, read_box
from mdriver.host_ref.lib.data import Array, numpy_type
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS, Box, Expect, Place

REFERENCE_SUFFIX = "_reference"

_PIECE = 32 * WINDOW_ELEMENTS
SCRATCH_BYTES = 3 * 8 * _PIECE


def file_of(folder: Path, pass_name: str) -> Path:
    return folder / f"{pass_name}.npz"


def dump_path(folder: Path, pass_name: str, force: bool, inputs: Iterable[Path]) -> Path:
    """Checks, before any work is done, that the dump can be written."""
    path = file_of(folder, pass_name)
    make_writable_folder("--dump", folder)
    if path.exists() and any(one.exists() and path.samefile(one) for one in inputs):
        raise UsageError(f"--dump: {path} is an input of this command; dump to another folder")
    if path.exists() and not force:
        raise UsageError(f"--dump: {path} exists; add --force to replace it")
    return path


def write_dump(
    path: Path, memory: DeviceTensors, unchecked: Collection[str], compute: Callable[[Expect], None] | None
) -> None:
    """`compute` gives the reference."""
    with atomic_write(path, "--dump") as draft, zipfile.ZipFile(draft, "w") as archive:
        for tensor in memory.tensors.values():
            if tensor.name not in unchecked:
                stored = numpy_type(tensor.dtype if tensor.dtype.whole or tensor.dtype == FP64 else FP32)
                parts = (read_box(memory, tensor, box, np.empty(box.shape, stored)) for box in _in_order(tensor.shape))
                _add(archive, tensor.name, tensor.shape, stored, parts)
        for name, exact in _references(memory.having(Role.OUTPUT), path.parent, compute).items() if compute else ():
            tensor = memory.tensors[name]
            parts = (exact[offsets_in(tensor, box)] for box in _in_order(tensor.shape))
            _add(archive, name + REFERENCE_SUFFIX, tensor.shape, exact.dtype, parts)


def _references(outputs: Iterable[Tensor], folder: Path, compute: Callable[[Expect], None]) -> Mapping[str, Array]:
    """In memory order. Their parts come in any order, so they are gathered on the disk."""
    tensors = {tensor.name: tensor for tensor in outputs}
    with contextlib.ExitStack() as stack:
        files = {name: stack.enter_context(tempfile.TemporaryFile(dir=folder)) for name in tensors}
        exact = {name: mapped(files[name], tensor.extent, FP64) for name, tensor in tensors.items()}

    def expect(name: str, place: Place, expected: Array, arithmetic_error: Array) -> None:
        exact[name][offsets_of(tensors[name], place)] = expected

    try:
        compute(expect)
    except UsageError:  # a probe's data may lie beyond the reference, and its tensors are still worth having
        return {}
    return exact


def _add(
    archive: zipfile.ZipFile, name: str, shape: tuple[int, ...], stored: np.dtype[Any], parts: Iterable[Array]
) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        np.lib.format.write_array_header_1_0(file, {"descr": stored.str, "fortran_order": False, "shape": shape})
        for part in parts:
            file.write(np.ascontiguousarray(part).data)


def _in_order(shape: tuple[int, ...]) -> Iterator[Box]:
    """Boxes that are whole from some axis on, and of one index ahead of it."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= _PIECE)
    step = _PIECE // math.prod(shape[axis + 1 :])
    for *outer, first in itertools.product(*map(range, shape[:axis]), range(0, shape[axis], step)):
        cut = range(first, min(first + step, shape[axis]))
        yield Box((*(range(index, index + 1) for index in outer), cut, *map(range, shape[axis + 1 :])))
