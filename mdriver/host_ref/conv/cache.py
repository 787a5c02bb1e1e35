"""The verification cache: a file of references for each pass and each set of inputs."""

import hashlib
import math
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Memory, Window, pieces
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.conv.problem import Conv

_KINDS = {"fwd": "conv_fwd_out", "bwd": "conv_bwd_dat", "wrw": "conv_bwd_wei", "bias_fwd": "bias_fwd_out"}
_SEAL_BYTES = 4


def digest(problem: Conv, method: object, memory: Memory, workers: Workers) -> str:
    """Of all that a reference depends on: the problem, the operands' very bytes, and the code and how it was used."""

    def of_piece(place: tuple[str, Window]) -> bytes:
        return hashlib.sha256(memory.read(*place).view(np.uint8).data).digest()

    places = ((tensor.name, window) for tensor in problem.operands for window in pieces(tensor.count))
    package = Path(__file__).parents[2]
    code = (
        path.read_bytes() for layer in ("host_ref", "ops", "core") for path in sorted((package / layer).rglob("*.py"))
    )
    parts = (f"{problem.command} {problem.pass_name} {method}".encode(), *code, *workers.map(of_piece, places))
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]


def _file_name(problem: Conv, key: str) -> str:
    """The original's, with the key in place of its types."""
    per_axis = ([getattr(axis, name) for axis in problem.axes] for name in ("pad", "stride", "dilation", "output_pad"))
    lists = (
        "x".join(map(str, lengths)) for lengths in (problem.tensor("x").shape, problem.tensor("w").shape, *per_axis)
    )
    kind = _KINDS.get(problem.pass_name, "bias_bwd_dat")
    fields = kind, int(problem.transposed), len(problem.axes), 0, problem.groups, *lists, problem.dtype.name
    return f"{'_'.join(map(str, fields))[:200]}_{key}"


class Cache:
    """Each block is sealed by a checksum over its key, place and values, and one that does not match is computed
    again. So damage, a kill or a second writer costs time, and never a verdict."""

    def __init__(self, folder: Path, problem: Conv) -> None:
        self._folder, self._problem = folder, problem
        self._path: Path | None = None
        self._starts: dict[str, int] = {}
        self._end = 0
        self._events: dict[str, None] = {}

    @property
    def notes(self) -> list[str]:
        return [event.format(self._path) for event in self._events]

    def slots(self, key: str, shapes: list[tuple[int, ...]]) -> Iterator[Callable[[Callable[[], Array]], Array]]:
        """For each block, a function that reads it, or else calls for it and keeps it. The first key names the file."""
        self._path = self._path or self._folder / _file_name(self._problem, key)
        offset = self._starts.setdefault(key, self._end)
        for shape in shapes:
            yield lambda compute, offset=offset, shape=shape: self._fetch(key, offset, shape, compute)  # type: ignore[misc]
            offset += 8 * math.prod(shape) + _SEAL_BYTES
            self._end = max(self._end, offset)

    def _fetch(self, key: str, offset: int, shape: tuple[int, ...], compute: Callable[[], Array]) -> Array:
        def seal(values: Array) -> bytes:
            return zlib.crc32(values.data, zlib.crc32(f"{key} {offset}".encode())).to_bytes(_SEAL_BYTES, "little")

        assert self._path
        values = np.empty(shape)
        try:
            with self._path.open("rb") as file:
                file.seek(offset)
                if file.readinto(values.data) == values.nbytes and file.read(_SEAL_BYTES) == seal(values):
                    self._events["Read data from input file {}"] = None
                    return values
        except OSError:
            pass
        values[...] = compute()
        try:
            with os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as output:
                output.seek(offset)
                output.writelines([values.data, seal(values)])
            self._events["Wrote output to file {}"] = None
        except OSError:
            self._events["Could not open file {} for writing"] = None
        return values
