"""Tells what a file of tensors is, by how it begins and by its suffix."""

import re
import stat
from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.base.status import StrEnum

_HEAD = 256
_NPY, _ZIP, _SAFETENSORS = rb"\x93NUMPY", rb"PK\x03\x04|PK\x05\x06", rb'.{4}\0{4}\{\s*["}]'
_FORMATS = {
    "a zip archive, such as NumPy's .npz or PyTorch's .pt": (".npz .pt .pth .zip", _ZIP),
    "a safetensors file": (".safetensors", _SAFETENSORS),
    "a pickle": (".pkl .pickle", rb"\x80(?:\x02[c\x8a]|\x03c|[\x04\x05]\x95)"),
    "an HDF5 or MATLAB file": (".h5 .hdf5 .mat", rb"\x89HDF|MATLAB"),
    "a model": (".onnx .pb .gguf", rb"GGUF"),
    "compressed": (".gz .bz2 .xz .zst", rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"),
    "text": (".csv .tsv .json", rb"(?=.*\d[\s,;])(?:\xef\xbb\xbf)?[\s!-~]+$|\xff\xfe(?:[\s!-~]\0)+$"),
}


class ArrayFormat(StrEnum):
    NPY = ".npy"
    NPZ = ".npz"
    SAFETENSORS = ".safetensors"

    @classmethod
    def of(cls, path: Path) -> "ArrayFormat | None":
        head = head_of(path)
        beginnings = zip(cls, (_NPY, _ZIP, _SAFETENSORS), strict=True)
        return next((kind for kind, beginning in beginnings if re.match(beginning, head, re.DOTALL)), None)


def head_of(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UsageError(f"{path} is not a regular file")
        with path.open("rb") as file:
            return file.read(_HEAD)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error


def format_by_suffix(path: Path) -> str | None:
    return next((name for name, (suffixes, _) in _FORMATS.items() if path.suffix.lower() in suffixes.split()), None)


def format_by_content(path: Path) -> str | None:
    head = head_of(path)
    return next((name for name, (_, beginning) in _FORMATS.items() if re.match(beginning, head, re.DOTALL)), None)
