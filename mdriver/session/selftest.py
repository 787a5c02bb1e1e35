"""`mdriver info --selftest`: the checks, each proof against a crash of the one before, as a text for a bug report."""

import contextlib
import os
import platform
from collections.abc import Iterator
from functools import partial
from importlib import metadata

from mdriver.base import machine
from mdriver.base.errors import MdriverError, size_text
from mdriver.base.status import Status
from mdriver.harness.selftest import CHECKS
from mdriver.runtime.amd.library import VISIBILITY_VARIABLES
from mdriver.runtime.device import DeviceRequest
from mdriver.session.runner import Limits, Listener, Opened, Setup
from mdriver.session.session import TIMEOUT_S
from mdriver.session.tasks import check_device
from mdriver.session.worker import Worker

_PACKAGES = ("hip-python", "cuda-bindings", "ziglang", "numpy", "torch")
# By name, so that nothing private ends up in a report.
_VARIABLES = (
    *("ROCM_PATH", *VISIBILITY_VARIABLES),
    *("HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK", "HSA_CU_MASK", "ROC_GLOBAL_CU_MASK", "HIP_LAUNCH_BLOCKING"),
    *("AMD_SERIALIZE_KERNEL", "MDRIVER_BACKEND", "MDRIVER_CLANG", "MDRIVER_KERNEL_DIR"),
)


class SelfTest:
    def __init__(self, request: DeviceRequest) -> None:
        self._request = request
        self.statuses: list[Status] = []

    def lines(self) -> Iterator[str]:
        yield from _host_lines()
        with contextlib.closing(Worker(Setup(self._request))) as worker:
            yield from _device_lines(worker.opened)
            yield ""
            for name in CHECKS:
                try:
                    status, seen = (
                        Status.PASSED,
                        worker.call(partial(check_device, name), Limits(TIMEOUT_S), Listener()),
                    )
                except MdriverError as error:
                    status, seen = error.status, str(error)
                self.statuses.append(status)
                yield f"{'ok' if status is Status.PASSED else 'FAILED':<8}{name:<15}{seen}"
        yield f"\n{self.statuses.count(Status.PASSED)} of {len(CHECKS)} checks passed"


def _host_lines() -> Iterator[str]:
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    yield f"system: {platform.platform()}; amdgpu driver {machine.amdgpu_version()}"
    yield f"packages: {', '.join(versions)}"
    yield f"variables: {' '.join(f'{name}={os.environ[name]}' for name in _VARIABLES if name in os.environ) or 'none'}"


def _device_lines(opened: Opened) -> Iterator[str]:
    info = opened.info
    yield f"device: {info.backend} {info.index} of {opened.device_count}, {info.name} ({info.arch})"
    yield f"runtime: {info.runtime}; kernels compiled by {opened.compiler}"
    sizes = {"shared memory": info.shared_bytes, "cache": info.cache_bytes, "memory": info.memory_bytes}
    listed = ", ".join(f"{name} {size_text(size)}" for name, size in sizes.items())
    yield f"sizes: {info.compute_units} compute units, wave {info.wave}, {listed}"
