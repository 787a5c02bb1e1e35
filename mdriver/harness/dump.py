"""Writes a pass's tensors as an .npz file, a piece at a time."""

import contextlib
import math
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mdriver.errors import RunError, UsageError
from mdriver.files import make_writable_folder
from mdriver.harness.buffers import DeviceTensors
from mdriver.host_ref.data import Array
from mdriver.host_ref.reference import WINDOW_ELEMENTS, Window
from mdriver.ops.tensor import Tensor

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
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with zipfile.ZipFile(draft, "w") as archive:
            for tensor in memory.tensors.values():
                with archive.open(f"{tensor.name}.npy", "w", force_zip64=True) as file:
                    header = {"descr": "<f4", "fortran_order": False, "shape": tensor.shape}
                    np.lib.format.write_array_header_1_0(file, header)
                    for piece in _logical_pieces(memory, tensor):
                        file.write(np.ascontiguousarray(piece, np.float32).data)
        draft.replace(path)
    except OSError as error:
        raise RunError(f"--dump: cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _logical_pieces(memory: DeviceTensors, tensor: Tensor) -> Iterator[Array]:
    def flat(start: int, stop: int, step: int) -> Iterator[Array]:
        return (memory.read(tensor.name, Window(at, (1, min(step, stop - at)))) for at in range(start, stop, step))

    if not tensor.transposed:
        yield from flat(0, tensor.count, _PIECE)
        return
    channels, plane = tensor.shape[1], math.prod(tensor.shape[2:])
    image = channels * plane
    if image <= _PIECE:
        for piece in flat(0, tensor.count, _PIECE // image * image):
            yield piece.reshape(-1, plane, channels).transpose(0, 2, 1)
        return
    # An image too large to turn at once is read again for each batch of channels.
    batch = max(1, _PIECE // plane)
    for start in range(0, tensor.count, image):
        for first in range(0, channels, batch):
            pixels = flat(start, start + image, max(1, _PIECE // channels) * channels)
            planes = (piece.reshape(-1, channels)[:, first : first + batch].T.copy() for piece in pixels)
            yield from planes if batch == 1 else [np.concatenate(list(planes), axis=1)]
