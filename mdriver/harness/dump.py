"""Writes a pass's tensors as an .npz file, a piece at a time."""

import itertools
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.base.files import atomic_write, make_writable_folder
from mdriver.core.tensor import FP32, FP64
from mdriver.harness.buffers import DeviceTensors
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.data import numpy_type
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS, Box

_PIECE = 32 * WINDOW_ELEMENTS
SCRATCH_BYTES = 3 * 4 * _PIECE


def dump_path(folder: Path, pass_name: str, force: bool) -> Path:
    """Checks, before any work is done, that the dump can be written."""
    path = folder / f"{pass_name}.npz"
    make_writable_folder("--dump", folder)
    if path.exists() and not force:
        raise UsageError(f"--dump: {path} exists; add --force to replace it")
    return path


def write_dump(path: Path, memory: DeviceTensors) -> None:
    with atomic_write(path, "--dump") as draft, zipfile.ZipFile(draft, "w") as archive:
        for tensor in memory.tensors.values():
            number_type = numpy_type(tensor.dtype if tensor.dtype.whole or tensor.dtype == FP64 else FP32)
            with archive.open(f"{tensor.name}.npy", "w", force_zip64=True) as file:
                header = {"descr": number_type.str, "fortran_order": False, "shape": tensor.shape}
                np.lib.format.write_array_header_1_0(file, header)
                for box in _in_logical_order(tensor.shape):
                    file.write(read_box(memory, tensor, box, np.empty(box.shape, number_type)).data)


def _in_logical_order(shape: tuple[int, ...]) -> Iterator[Box]:
    """Boxes that are whole from some axis on, and of one index ahead of it."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= _PIECE)
    step = _PIECE // math.prod(shape[axis + 1 :])
    for *outer, first in itertools.product(*map(range, shape[:axis]), range(0, shape[axis], step)):
        cut = range(first, min(first + step, shape[axis]))
        yield Box((*(range(index, index + 1) for index in outer), cut, *map(range, shape[axis + 1 :])))
