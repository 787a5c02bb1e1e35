"""The launches of winograd_transforms.hip, and its structures."""

from collections.abc import Sequence
from ctypes import Structure, c_int, c_uint32, c_void_p
from typing import Any, NamedTuple

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import Tensor
from mdriver.kernels import kernel
from mdriver.kernels.conv.cook_toom import Matrix
from mdriver.kernels.conv.launches import THREADS, Destination
from mdriver.kernels.conv.mender import Mender, Stored
from mdriver.kernels.lib.workspace import Address
from mdriver.ops.conv.problem import Conv
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Buffers, Launch
from mdriver.runtime.source import Kernel

STRIP = 32
COMMON: dict[str, Any] = {"THREADS": THREADS, "WIDE": False, "RESULT_T": "fp32"}
_BAND = THREADS // STRIP  # channels in a block
_RESIDENT = 2  # blocks on a compute unit that take no longer than one


class Patches(Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("images", "channels", "height", "width")),
        *((name, c_uint32) for name in ("image_stride", "channel_stride", "row_stride", "column_stride")),
        *((name, c_uint32) for name in ("down", "across", "row_step", "column_step")),
        *((name, c_int) for name in ("row_pad", "column_pad")),
    )

    @staticmethod
    def of(
        tensor: Tensor,
        counts: Sequence[int] = (1, 1),
        steps: Sequence[int] = (0, 0),
        pads: Sequence[int] = (0, 0),
        swapped: bool = False,
    ) -> "Patches":
        """If `swapped`, the tensor's channels count as images, and its images as channels."""
        order = (1, 0, 2, 3) if swapped else range(4)
        shape, strides = ([values[axis] for axis in order] for values in (tensor.shape, tensor.strides))
        return Patches(*shape, *strides, *counts, *steps, *pads)


class _Strips(Structure):
    _fields_ = (("values", c_void_p), ("patches", c_uint32), ("channels", c_uint32))


class Strips(NamedTuple):
    address: Address
    patches: int
    channels: int

    def argument(self, buffers: Buffers) -> _Strips:
        return _Strips(self.address(buffers), self.patches, self.channels)


def into_strips(name: str, patches: Patches, matrices: Sequence[Matrix], strips: Strips) -> Launch:
    bands = strips.channels // _BAND
    transform = _kernel("conv_winograd_operand", matrices, INTO_STRIPS=True)
    return Launch(
        transform, strips.patches // STRIP * bands, THREADS, [name, patches, strips.argument, c_uint32(bands)]
    )


def into_result(
    problem: Conv, device: DeviceInfo, result: Destination, patches: Patches, matrices: Sequence[Matrix], strips: Strips
) -> Launch:
    bands = ceil_div(patches.channels, _BAND)
    blocks = ceil_div(patches.images * patches.down * patches.across, STRIP) * bands
    idle = _RESIDENT * device.compute_units // blocks if problem.plain.direction == "wrw" else 1
    share_bits = max(1, min(STRIP, idle)).bit_length() - 1
    mender = Mender.of(problem, Stored.of(problem.result))
    constants = result.constants | mender.constants
    transform = _kernel("conv_winograd_result", matrices, INTO_STRIPS=False, BLENDS=problem.blends, **constants)
    arguments = [result, patches, strips.argument, c_uint32(bands), c_uint32(share_bits), mender.argument]
    return Launch(transform, blocks << share_bits, THREADS, arguments)


def _kernel(name: str, matrices: Sequence[Matrix], **constants: int | str) -> Kernel:
    down, across = matrices
    sizes = {"TO_ROWS": len(down), "FROM_ROWS": len(down[0]), "TO_COLUMNS": len(across), "FROM_COLUMNS": len(across[0])}
    texts = {"DOWN": _initialiser(down), "ACROSS": _initialiser(across)}
    return kernel("conv/winograd_transforms.hip", name, **COMMON, **sizes, **texts, **constants)


def _initialiser(matrix: Matrix) -> str:
    return "{" + ",".join("{" + ",".join(f"{entry!r}f" for entry in row) + "}" for row in matrix) + "}"
