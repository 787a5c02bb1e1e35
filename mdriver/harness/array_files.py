"""Reads arrays from .npy, .npz and .safetensors files. Nothing is unpickled."""

import contextlib
import itertools
import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.harness.file_formats import ArrayFormat
from mdriver.host_ref.lib.data import Array

_SAFETENSORS_TYPES: dict[str, Any] = {
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    "BOOL": np.bool_,
}
_NARROW_TYPES = {
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any] | str  # a name, if NumPy lacks it

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


def title(path: Path, name: str) -> str:
    return f"{name} in {path}" if name else str(path)


def headers(path: Path) -> dict[str, Header]:
    """Of its arrays, by name, without reading their values. The name of a .npy file's one array is empty."""
    with _reading(path) as kind:
        if kind is ArrayFormat.SAFETENSORS:
            return {name: header for name, (header, _) in _safetensors(path).items()}
        if kind is ArrayFormat.NPY:
            with path.open("rb") as file:
                return {"": _npy_header(file)}
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("data.pkl") for name in archive.namelist()):
                raise UsageError(f"{path} is PyTorch's pickle, and mdriver unpickles nothing: save it as .safetensors")
            if other := next((name for name in archive.namelist() if not name.endswith(".npy")), None):
                raise UsageError(f"{path} is a zip archive that holds {other}, and an .npz holds only .npy files")
            return {name.removesuffix(".npy"): _npy_header(archive.open(name)) for name in archive.namelist()}


def read(path: Path, name: str = "") -> Array:
    """Mapped, except from an .npz."""
    with _reading(path) as kind:
        if kind is ArrayFormat.SAFETENSORS:
            header, start = _safetensors(path)[name]
            return np.memmap(path, np.dtype(header.dtype), "r", start, header.shape)
        if kind is ArrayFormat.NPY:
            return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        with np.load(path, allow_pickle=False) as archive:
            return np.asarray(archive[name])


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[ArrayFormat]:
    if not (kind := ArrayFormat.of(path)):
        raise UsageError(f"{path} is no .npy, .npz or .safetensors file")
    try:
        yield kind
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # a damaged header can raise nearly anything
        raise UsageError(f"{path} is a damaged {kind} file: {error}") from error


def _npy_header(file: IO[bytes]) -> Header:
    npy = np.lib.format
    shape, _, dtype = (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)
    return Header(shape, dtype)


def _safetensors(path: Path) -> dict[str, tuple[Header, int]]:
    """Each with its place in the file. The library checks that they fill its end, but gives no 8-bit floats."""
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        parts = {name: file.get_slice(name) for name in file.offset_keys()}
        found = {name: (tuple(part.get_shape()), part.get_dtype()) for name, part in parts.items()}
    sizes = [math.prod(shape) * _bits(kind) // 8 for shape, kind in found.values()]
    starts = itertools.accumulate(sizes, initial=path.stat().st_size - sum(sizes))
    return {
        name: (Header(shape, _safetensors_type(kind)), start)
        for (name, (shape, kind)), start in zip(found.items(), starts, strict=False)
    }


def _bits(kind: str) -> int:
    return int(number[0]) if (number := re.search(r"\d+", kind)) else 8


def _safetensors_type(kind: str) -> np.dtype[Any] | str:
    if kind in _NARROW_TYPES:
        import ml_dtypes  # which takes over half a second, and so only where it is needed

        narrow: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _NARROW_TYPES[kind]))
        return narrow
    return np.dtype(_SAFETENSORS_TYPES[kind]) if kind in _SAFETENSORS_TYPES else kind
