"""AMD's targets: their names, and the devices that are made of them."""

import re
from typing import NamedTuple

from mdriver.base.errors import UsageError
from mdriver.runtime.device import DeviceInfo

_NAME = re.compile(r"(?:amdgcn-amd-amdhsa--)?(gfx[0-9a-f]{3,4})(?::(?:sramecc|xnack)[+-])*")


class _Target(NamedTuple):
    units: tuple[int, ...]  # as HIP counts them: on RDNA a unit is two CUs, and a partition has a share of its device's
    l2_mib: int
    infinity_cache_mib: int  # the largest
    lds_kib: int = 64


# Published sizes; none was read from a device.
_TARGETS = {
    "gfx908": _Target((120,), 8, 0),
    "gfx90a": _Target((110, 104), 8, 0),
    "gfx942": _Target((304, 228, 152, 80, 76, 38), 4, 256),
    "gfx950": _Target((256, 128, 64, 32), 4, 256, lds_kib=160),
    "gfx1030": _Target((40, 36, 30), 4, 128),
    "gfx1100": _Target((48, 42, 40, 35), 6, 96),
    "gfx1101": _Target((30, 27, 24), 4, 64),
    "gfx1102": _Target((16,), 2, 32),
    "gfx1151": _Target((20, 16), 2, 32),
    "gfx1201": _Target((32, 28, 24), 8, 64),
}
_ANY_OTHER = _Target((32, 8), 2, 256)


def arch_of(name: str) -> str:
    """Without the features, as in gfx90a:sramecc+:xnack-. Our code runs under every setting of them."""
    if found := _NAME.fullmatch(name.strip().lower()):
        return found[1]
    raise UsageError(f"unknown target {name!r}: an AMD target is written as in gfx942 or gfx90a:sramecc+:xnack-")


def infinity_cache_bytes(arch: str) -> int:
    """HIP reports only the L2 cache."""
    return _TARGETS.get(arch, _ANY_OTHER).infinity_cache_mib << 20


def known_units(arch: str) -> tuple[int, ...]:
    """With 1, whose plans run anywhere."""
    return (*_TARGETS.get(arch, _ANY_OTHER).units, 1)


def profile(arch: str, units: int) -> DeviceInfo:
    """A device to plan for where there is none."""
    target = _TARGETS.get(arch, _ANY_OTHER)
    return DeviceInfo(
        backend="hip",
        index=0,
        name=arch,
        arch=arch,
        compute_units=units,
        wave=64 if len(arch) == len("gfx942") else 32,
        shared_bytes=(64 if units == 1 else target.lds_kib) << 10,
        cache_bytes=target.l2_mib << 20,
        memory_bytes=0,
        runtime="",
        outer_cache_bytes=infinity_cache_bytes(arch),
    )


def profiles_within(device: DeviceInfo) -> list[DeviceInfo]:
    """Those whose plans are safe on this device, the largest first."""
    counts = sorted({device.compute_units, *known_units(device.arch)}, reverse=True)
    profiles = (profile(device.arch, units) for units in counts if units <= device.compute_units)
    return [other for other in profiles if other.shared_bytes <= device.shared_bytes]
