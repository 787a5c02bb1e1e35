"""Finding and opening a device. A back end is imported only when it is asked for."""

import ctypes
import importlib
import os
import platform
from pathlib import Path
from typing import Protocol, cast

from mdriver.base.errors import RunError
from mdriver.runtime.device import Device, DeviceInfo, DeviceRequest, UnavailableError

NAMES = ("hip", "cuda", "cpu")
BACKEND_VARIABLE, CLANG_VARIABLE, KERNEL_DIR_VARIABLE = "MDRIVER_BACKEND", "MDRIVER_CLANG", "MDRIVER_KERNEL_DIR"
_AMD_KERNEL_DRIVER = Path("/dev/kfd")


class _Backend(Protocol):
    def devices(self) -> list[DeviceInfo]:
        """One or more, or UnavailableError with the reason and the remedy."""

    def open_device(self, info: DeviceInfo, request: DeviceRequest) -> Device: ...


def devices(name: str) -> list[DeviceInfo]:
    return _backend(name).devices()


def default_backend() -> str:
    """The first back end with a device, unless that would hide an AMD GPU which is not working."""
    for name in NAMES[:-1]:
        if name == "cuda" and not _has_nvidia_driver():
            continue
        try:
            devices(name)
            return name
        except UnavailableError as error:
            if name == "hip" and (sign := _sign_of_amd_gpu(error)):
                raise RunError(
                    f"this machine seems to have an AMD GPU ({sign}), but {error}. "
                    "To run the kernels on the CPU instead, add --backend cpu"
                ) from error
    return NAMES[-1]


def open_device(request: DeviceRequest) -> Device:
    name, index = request.backend or default_backend(), request.index
    try:
        found = devices(name)
    except UnavailableError as error:
        raise RunError(f"the {name} back end is unavailable: {error}") from error
    if index >= len(found):
        raise RunError(f"there is no {name} device {index}: the highest is {len(found) - 1} (see `mdriver info`)")
    if request.kernel_dir and name != "hip":
        raise RunError(
            f"wrong target: {request.kernel_dir} (--kernel-dir or MDRIVER_KERNEL_DIR) is for AMD code objects, "
            f"and the device is {name} ({found[index].arch})"
        )
    return _backend(name).open_device(found[index], request)


def check_platform() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise UnavailableError(
            f"kernels run on Linux x86-64 only, and this is {platform.system()} {platform.machine()}"
        )


def _backend(name: str) -> _Backend:
    check_platform()
    return cast(_Backend, importlib.import_module(f"mdriver.runtime.{name}"))


def _has_nvidia_driver() -> bool:
    """Far quicker to learn than cuda-bindings is to import."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


def _sign_of_amd_gpu(error: UnavailableError) -> str | None:
    if error.installed:
        return "a HIP runtime loads"
    if _AMD_KERNEL_DRIVER.exists():
        return f"{_AMD_KERNEL_DRIVER} exists"
    return next(
        (f"{name} is set" for name in ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES") if name in os.environ), None
    )
