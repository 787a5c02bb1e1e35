"""The libMIOpen that belongs to this process's HIP runtime, and calls into it."""

import ctypes
import functools
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mdriver.base.capture import captured_stderr
from mdriver.base.errors import MdriverError, RunError, UnsupportedError
from mdriver.providers.miopen.lib import databases
from mdriver.providers.miopen.lib.signatures import OF_ROCBLAS, SIGNATURES, symbol_of
from mdriver.runtime.amd import library as runtime

_NAMES = ("libMIOpen.so.1", "libMIOpen.so")
_ERROR = re.compile(r"^MIOpen Error: (?:\S+:\d+: )?(.*)\n?", re.MULTILINE)
_COMPILER_ERROR = re.compile(r"[^/\s]+:\d+:\d+: (?:fatal )?error: .*")
_ARGUMENTS = re.compile(r", args: '.*")  # the compiler's, which fill a screen
_BAD_PARAMETER, _NOT_IMPLEMENTED, _UNKNOWN_ERROR, _UNSUPPORTED_OP = 3, 6, 7, 8
_ROCBLAS_NOT_IMPLEMENTED = 2
# Status 7 is that of any exception, so only its text tells a refusal from a mishap.
_REFUSAL = re.compile(
    r"no (suitable|solver|solution)|not (supported|implemented|applicable)|unsupported|(does not|doesn't) support"
    r"|only .*supported",
    re.IGNORECASE,
)


class Library:
    """Symbols are looked up at their first use, as each release has others. rocBLAS's are found through MIOpen."""

    def __init__(self, shared: ctypes.CDLL, path: Path) -> None:
        self._shared, self.path = shared, path
        numbers = [ctypes.c_size_t() for _ in range(3)]
        self.function("GetVersion")(*map(ctypes.byref, numbers))
        self.version = tuple(number.value for number in numbers)

    @property
    def version_text(self) -> str:
        return ".".join(map(str, self.version))

    def has(self, name: str) -> bool:
        return hasattr(self._shared, symbol_of(name))

    def function(self, name: str) -> Callable[..., int]:
        if not self.has(name):
            raise UnsupportedError(f"this release's {self.path.name} has no {symbol_of(name)}")
        function: Any = getattr(self._shared, symbol_of(name))
        function.argtypes = SIGNATURES[name]
        return function  # type: ignore[no-any-return]

    def call(self, name: str, *arguments: object, quietly: bool = False) -> str:
        """Returns what the library wrote meanwhile, which is passed on. Only there does it give its reasons."""
        function = self.function(name)
        with captured_stderr() as written:
            status = function(*arguments)
        if not quietly:
            sys.stderr.write(_ERROR.sub("", written.text) if status else written.text)
        if status:
            raise self.failure(name, status, written.text)
        return written.text

    def size(self, name: str, *arguments: object) -> int:
        """Of a function that returns one through its last argument."""
        size = ctypes.c_size_t()
        self.call(name, *arguments, ctypes.byref(size))
        if size.value == ctypes.c_size_t(-1).value:
            raise UnsupportedError(f"{symbol_of(name)} found no solver for this problem")
        return size.value

    def failure(self, name: str, status: int, written: str = "") -> MdriverError:
        texts = [*_ERROR.findall(written), *_COMPILER_ERROR.findall(written)[:1]]
        reason = "; ".join(dict.fromkeys(filter(None, (_ARGUMENTS.sub("", text).strip() for text in texts))))
        if name in OF_ROCBLAS:
            describe, refused = self._shared.rocblas_status_to_string, status == _ROCBLAS_NOT_IMPLEMENTED
        else:
            describe = self._shared.miopenGetErrorString
            refused = status in (_BAD_PARAMETER, _NOT_IMPLEMENTED, _UNSUPPORTED_OP)
            refused |= status == _UNKNOWN_ERROR and bool(_REFUSAL.search(reason)) and not _COMPILER_ERROR.search(reason)
        describe.restype = ctypes.c_char_p
        what = "refused it" if refused and status == _UNKNOWN_ERROR else f"returned {describe(status).decode()}"
        text = f"{symbol_of(name)} {what}" + f": {reason}" * bool(reason)
        return UnsupportedError(text) if refused else RunError(text)

    def synchronize(self) -> None:
        """The whole device, as the library may have streams of its own."""
        if status := self._shared.hipDeviceSynchronize():
            raise RunError(f"hipDeviceSynchronize failed with status {status}")


@functools.cache
def load() -> Library:
    """After the HIP runtime. One that is loaded already; else the one beside that runtime; else the system's."""
    folder, cause = runtime.loaded_runtimes()[0].parent, ""
    beside = [str(folder / name) for name in _NAMES]
    loaded = map(str, runtime.loaded(_NAMES[-1]))
    for candidate in (*loaded, *runtime.in_rocms_wheels("miopen"), *beside, *_NAMES):
        try:
            shared = ctypes.CDLL(candidate)
            break
        except OSError as error:
            if not str(error).startswith(f"{candidate}: cannot open"):  # such as a library that it needs
                cause = cause or f" ({error})"
    else:
        raise RunError(
            f"{_NAMES[0]} does not load{cause}: install the MIOpen that belongs to the HIP runtime in {folder}"
        )
    path = runtime.loaded(_NAMES[-1])[0]
    if len(runtimes := runtime.loaded_runtimes()) > 1:
        raise RunError(
            f"{path} brings a second HIP runtime, and two cannot share buffers ({' and '.join(map(str, runtimes))}): "
            "name its ROCm folder in ROCM_PATH"
        )
    databases.keep_kernels_apart()
    return Library(shared, path)
