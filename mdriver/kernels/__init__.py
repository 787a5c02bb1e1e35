"""Per op: HIP sources and their solvers. include/ holds the primitives that they share."""

from pathlib import Path

from mdriver.runtime.source import Kernel

_HERE = Path(__file__).parent
INCLUDE = _HERE / "include"


def kernel(source: str, name: str, **constants: int | str) -> Kernel:
    return Kernel(_HERE / source, name, constants, include_dirs=(INCLUDE,))
