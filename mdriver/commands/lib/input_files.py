"""Whether a file can hold a tensor: as raw elements, or as a NumPy array."""

import re
import stat
from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.core.flags import Flag
from mdriver.core.tensor import Tensor
from mdriver.harness.array_files import is_array, open_array

# Formats that mdriver does not read, by their suffixes and by how they begin.
_OTHER_FORMATS = {
    "a zip archive, such as NumPy's .npz or PyTorch's .pt": (".npz .pt .pth .zip", rb"PK\x03\x04"),
    "a safetensors file": (".safetensors", rb'.{4}\0{4}\{"'),
    "a pickle": (".pkl .pickle", rb"\x80(?:\x02[c\x8a]|\x03c|[\x04\x05]\x95)"),
    "an HDF5 or MATLAB file": (".h5 .hdf5 .mat", rb"\x89HDF|MATLAB"),
    "a model": (".onnx .pb .gguf", rb"GGUF"),
    "compressed": (".gz .bz2 .xz .zst", rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"),
    "text": (".csv .tsv .json", rb"(?=.*\d[\s,;])(?:\xef\xbb\xbf)?[\s!-~]+$|\xff\xfe(?:[\s!-~]\0)+$"),
}
_HEAD = 256


def check_input(flag: Flag, path: Path, tensor: Tensor, raw_only: bool = False) -> list[str]:
    """Raises if it cannot. Returns notes."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{path} is not a regular file")
        with path.open("rb") as file:
            head = file.read(_HEAD)
        if is_array(head) and not raw_only:
            return _array_notes(flag, path, tensor)
        _refuse_other_formats(path, head, status.st_size == tensor.size, raw_only)
    except (OSError, ValueError) as error:
        raise UsageError(f"{flag}: cannot read {path}: {getattr(error, 'strerror', error)}") from error
    except UsageError as error:
        raise UsageError(f"{flag}: {error}") from error
    needs = f"{tensor.name} is {'x'.join(map(str, tensor.shape))} in {tensor.dtype.name}, which takes {tensor.size}"
    if status.st_size < tensor.size:
        raise UsageError(f"{flag}: {path} is too short: it has {status.st_size} bytes, and {needs}")
    longer = f"Note: {flag}: only the start of {path} is read: it has {status.st_size} bytes, and {needs}."
    return [longer] * (status.st_size > tensor.size)


def _array_notes(flag: Flag, path: Path, tensor: Tensor) -> list[str]:
    stored = open_array(path, tensor).dtype.name
    converted = f"Note: {flag}: {path} holds {stored}, which is rounded to {tensor.dtype.name}."
    return [converted] * (stored != tensor.dtype.numpy_name)


def _refuse_other_formats(path: Path, head: bytes, fits_exactly: bool, raw_only: bool) -> None:
    """Raw data may begin with any bytes, so a file of the very size counts as raw unless its name says otherwise."""
    readable = "MIOpenDriver reads only raw elements" if raw_only else "give raw elements, or NumPy's .npy"
    if is_array(head):
        raise UsageError(f"{path} is a NumPy array, and {readable}: write it with tofile")
    looks_raw = fits_exactly and path.suffix.lower() != ".txt"
    for name, (suffixes, beginning) in _OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes.split() or (not looks_raw and re.match(beginning, head, re.DOTALL)):
            raise UsageError(f"{path} is {name}: {readable}")
    if path.suffix.lower() == ".npy" and not fits_exactly:
        raise UsageError(f"{path} lacks the header of a .npy file: {readable}")
