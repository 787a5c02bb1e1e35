"""Whether the file of an op's own flag can hold a tensor: as raw elements, or as a NumPy array."""

from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.core.flags import Flag
from mdriver.core.tensor import Tensor
from mdriver.harness.file_formats import ArrayFormat, format_by_content, format_by_suffix


def check_input(flag: Flag, path: Path, tensor: Tensor, raw_only: bool = False) -> list[str]:
    """Raises if it cannot. Returns notes."""
    try:
        if ArrayFormat.of(path) is ArrayFormat.NPY and not raw_only:
            return _array_notes(flag, path, tensor)
        size = path.stat().st_size
        _refuse_other_formats(path, size == tensor.size, raw_only)
    except UsageError as error:
        raise UsageError(f"{flag}: {error}") from error
    needs = f"{tensor.name} is {'x'.join(map(str, tensor.shape))} in {tensor.dtype.name}, which takes {tensor.size}"
    if size < tensor.size:
        raise UsageError(f"{flag}: {path} is too short: it has {size} bytes, and {needs}")
    longer = f"Note: {flag}: only the start of {path} is read: it has {size} bytes, and {needs}."
    return [longer] * (size > tensor.size)


def _array_notes(flag: Flag, path: Path, tensor: Tensor) -> list[str]:
    from mdriver.harness.raw_files import open_array

    stored = open_array(path, tensor).dtype.name
    converted = f"Note: {flag}: {path} holds {stored}, which is rounded to {tensor.dtype.name}."
    return [converted] * (stored != tensor.dtype.numpy_name)


def _refuse_other_formats(path: Path, fits_exactly: bool, raw_only: bool) -> None:
    """Raw data may begin with any bytes, so a file of the very size counts as raw unless its name says otherwise."""
    readable = "MIOpenDriver reads only raw elements" if raw_only else "give raw elements, or NumPy's .npy"
    if (kind := ArrayFormat.of(path)) is ArrayFormat.NPY:
        raise UsageError(f"{path} is a NumPy array, and {readable}: write it with tofile")
    looks_raw = fits_exactly and path.suffix.lower() != ".txt"
    if name := format_by_suffix(path) or (not looks_raw and format_by_content(path)):
        raise UsageError(
            f"{path} is {name}: {readable}" + "; --load reads .npz and .safetensors" * (bool(kind) and not raw_only)
        )
    if path.suffix.lower() == ".npy" and not fits_exactly:
        raise UsageError(f"{path} lacks the header of a .npy file: {readable}")
