"""A folder for each op, with its HIP sources and its `SOLVERS`. lib/ has the primitives and skeletons."""

import re
from pathlib import Path

from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.source import Kernel

_HERE = Path(__file__).parent
INCLUDE = _HERE / "lib" / "include"


def kernel(source: str, name: str, **constants: int | str) -> Kernel:
    return Kernel(_HERE / source, name, constants, include_dirs=(INCLUDE,))


def has_matrix_units(device: DeviceInfo) -> bool:
    """Whether it has the matrix cores (tensor cores) that matrix.h needs. The cpu back end emulates them."""
    return device.backend != "hip" or bool(re.fullmatch(r"gfx(90a|942|950|11\d\d|120\d)", device.arch))


def is_hopper(device: DeviceInfo) -> bool:
    return device.arch == "sm_90"
