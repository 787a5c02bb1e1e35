"""A GPU's clocks and throttling, from its vendor's management library. Without that, they are simply unknown."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# By their bits in NVML. An idle GPU and the clocks that a user has set are no throttling.
_NVML_REASONS = {0x4: "power cap", 0x8: "hardware slowdown", 0x10: "sync boost", 0x60: "thermal", 0x80: "power brake"}


@dataclass(frozen=True)
class Clocks:
    core_mhz: int | None = None
    memory_mhz: int | None = None
    throttled: bool | None = None
    reasons: list[str] = field(default_factory=list)


def clock_reader(backend: str, bus_id: str) -> Callable[[], Clocks | None]:
    """Loads the library now, so that a reading can follow the timed calls at once."""
    # amdsmi prints, and raises KeyError, where its library is missing.
    with contextlib.redirect_stdout(io.StringIO()):
        read = _or_none({"cuda": _through_nvml, "hip": _through_amdsmi}[backend], f"{bus_id}.0")
    return lambda: read and _or_none(read)


def _or_none(function: Callable[..., Any], *arguments: object) -> Any:
    """No fault of these libraries is worth a measurement."""
    with contextlib.suppress(Exception):
        return function(*arguments)
    return None


def _through_nvml(address: str) -> Callable[[], Clocks]:
    import pynvml

    pynvml.nvmlInit()
    device = pynvml.nvmlDeviceGetHandleByPciBusId(address)

    def read() -> Clocks:
        core = pynvml.nvmlDeviceGetClockInfo(device, pynvml.NVML_CLOCK_SM)
        memory = _or_none(pynvml.nvmlDeviceGetClockInfo, device, pynvml.NVML_CLOCK_MEM)
        if (bits := _or_none(pynvml.nvmlDeviceGetCurrentClocksEventReasons, device)) is None:
            return Clocks(core, memory)
        reasons = [name for bit, name in _NVML_REASONS.items() if bits & bit]
        return Clocks(core, memory, bool(reasons), reasons)

    return read


def _through_amdsmi(address: str) -> Callable[[], Clocks]:
    import amdsmi

    amdsmi.amdsmi_init()
    device = amdsmi.amdsmi_get_processor_handle_from_bdf(address)

    def read() -> Clocks:
        kinds = amdsmi.AmdSmiClkType.GFX, amdsmi.AmdSmiClkType.MEM
        core, memory = (_known(amdsmi.amdsmi_get_clock_info(device, kind)["clk"]) for kind in kinds)
        throttled = _known((_or_none(amdsmi.amdsmi_get_gpu_metrics_info, device) or {}).get("throttle_status"))
        return Clocks(core, memory, None if throttled is None else bool(throttled))

    return read


def _known(figure: object) -> int | None:
    """amdsmi says "N/A" of the others."""
    return figure if isinstance(figure, int) else None
