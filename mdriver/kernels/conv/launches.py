"""What the convolution kernels have in common: the structures of their headers, and the plan around their launches."""

import math
from collections.abc import Iterable, Mapping, Sequence
from ctypes import Structure, c_float, c_int, c_uint32, c_uint64, c_void_p
from typing import Any

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.tensor import FP32, Tensor
from mdriver.kernels import kernel
from mdriver.kernels.conv.fused import EpilogueArgument, Fused
from mdriver.kernels.lib.tiles.parts import Parts
from mdriver.kernels.lib.workspace import Address, Workspace, address_of
from mdriver.ops.conv.problem import Canonical, Conv
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Buffers, Launch

THREADS = 256
_NARROW_COUNT = 2**31  # from here on offsets have 64 bits, which leaves 32 room to step past the end
DIRECTIONS = {"fwd": "FORWARD", "bwd": "DATA_GRADIENT", "wrw": "WEIGHT_GRADIENT"}


class Point(Structure):
    _fields_ = (("along", c_int * 3),)


class Layout(Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("count", "image_stride", "vector_stride")),
        ("strides", c_uint64 * 3),
        *((name, c_uint32) for name in ("images", "channels", "vector_bits")),
        ("size", Point),
    )


class _Geometry(Structure):
    _fields_ = (
        *((name, Layout) for name in "xwy"),
        *((name, Point) for name in ("pad", "stride", "dilation", "tap_step")),
        *((name, c_uint32) for name in ("inputs", "outputs")),
    )


class _Result(Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("tensor", "parts")),
        ("count", c_uint64),
        *((name, c_float) for name in ("alpha", "beta")),
        ("epilogue", EpilogueArgument),
    )


class _ChannelShare(Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("items", "part_items")),
        *((name, c_uint32) for name in ("channels", "across", "parts")),
    )


def with_depth(values: Iterable[int], depth: int) -> tuple[int, ...]:
    return (depth, *values)[-3:]


def point(values: Iterable[int], depth: int = 1) -> Point:
    return Point(with_depth(values, depth))


def layout(tensor: Tensor) -> Layout:
    (images, channels, *size), (image_stride, vector_stride, *strides) = tensor.shape, tensor.strides
    lengths = images, channels, tensor.vector.bit_length() - 1, point(size)
    return Layout(tensor.count, image_stride, vector_stride, with_depth(strides, 1), *lengths)


def geometry(plain: Canonical) -> _Geometry:
    steps = (point(getattr(axis, field) for axis in plain.axes) for field in ("stride", "dilation", "tap_step"))
    pad = point((axis.pad for axis in plain.axes), depth=0)
    return _Geometry(*map(layout, (plain.x, plain.w, plain.y)), pad, *steps, plain.inputs, plain.outputs)


def channel_gap(tensor: Tensor) -> float:
    """How far apart neighbouring channels mostly are in memory; infinite if there is only one."""
    return math.inf if tensor.shape[1] == 1 else 1 if tensor.vector > 1 else tensor.strides[1]


def point_gap(tensor: Tensor) -> float:
    """The same for neighbouring pixels or taps."""
    return math.inf if math.prod(tensor.shape[2:]) == 1 else tensor.strides[-1]


def blocks_for(threads: int, device: DeviceInfo) -> int:
    """For a kernel that loops over its work: enough to fill the device several times, and no more."""
    return min(ceil_div(threads, THREADS), 64 * device.compute_units)


def channel_share(tensor: Tensor, items: int, longest: int, tasks: int, device: DeviceInfo) -> tuple[Any, int]:
    """For channel_sums.h, with the number of blocks. A thread gets `longest` items at most."""
    channels = tensor.shape[1]
    across = 1
    if channel_gap(tensor) < point_gap(tensor):
        widths = (width for width in (64, 32, 16) if -channels % width <= channels // 8)
        across = tensor.vector if tensor.vector > 1 else next(widths, min(16, 1 << (channels - 1).bit_length()))
    lanes, bands = THREADS // across, ceil_div(channels, across) * tasks
    to_fill_the_device = min(ceil_div(16 * device.compute_units, bands), ceil_div(items, 4 * lanes))
    part_items = lanes * min(longest, ceil_div(items, lanes * to_fill_the_device))
    parts = ceil_div(items, part_items)
    return _ChannelShare(items, part_items, channels, across, parts), bands * parts


def channel_chain(share: Any, terms_per_item: int) -> int:
    return int(terms_per_item * share.part_items * share.across // THREADS + THREADS.bit_length())


def is_wide(counts: Iterable[int]) -> bool:
    return max(counts) >= _NARROW_COUNT


class Destination:
    """A kernel's Result argument. It takes room for the parts, if there are several."""

    def __init__(
        self, problem: Conv, address: Address, stored: Tensor, parts: int, workspace: Workspace, groups: int = 1
    ) -> None:
        """`stored` is the result as the kernel writes it, which may pad the channels of so many `groups`."""
        self._problem, self._address, self._count, self._parts = problem, address, stored.count, parts
        self._sums = workspace.take(4 * parts * stored.count) if parts > 1 else lambda buffers: 0
        self._fused = Fused(problem, stored, groups, workspace)
        self.folding = self._fused.folding

    def __call__(self, buffers: Buffers) -> _Result:
        blend = self._problem.alpha, self._problem.beta
        return _Result(self._address(buffers), self._sums(buffers), self._count, *blend, self._fused(buffers))

    @property
    def constants(self) -> dict[str, int | str]:
        """For the kernel that sums. The epilogue is its own only if it finishes the sums."""
        return self._fused.constants if self._parts == 1 else {}

    def chain(self, device: DeviceInfo) -> int:
        """What adding the parts adds to it."""
        return Parts(self._count, self._parts).chain(device)

    def adding_parts(self, device: DeviceInfo) -> list[Launch]:
        constants = {"WIDE": is_wide([self._count]), "RESULT_T": self._problem.result.dtype.name}
        parts = Parts(self._count, self._parts)
        return parts.launches(
            "conv/add_parts.hip", "conv_add_parts", self, device, **constants, **self._fused.constants
        )


def plan(
    problem: Conv,
    device: DeviceInfo,
    source: str,
    name: str,
    blocks: int,
    arguments: Sequence[Argument],
    *,
    chain: int,
    threads: int = THREADS,
    parts: int = 1,
    tf32: bool = False,
    variant: Mapping[str, Any] = {},
    **constants: int,
) -> Plan:
    """For a kernel that takes its operands, the Result, and these arguments. `chain` is that within one part."""
    result = problem.result
    operands: Sequence[Tensor]
    if problem.is_bias:
        operands, direction = problem.operands[-1:], "fwd" if problem.pass_name == "bias_fwd" else "wrw"
    else:
        operands, direction = problem.plain.operands, problem.plain.direction
    wide = is_wide(tensor.count for tensor in problem.tensors)
    common: dict[str, Any] = {"THREADS": THREADS, "WIDE": wide, "RESULT_T": result.dtype.name}
    types = {"TYPE": operands[0].dtype.name, "DIRECTION": DIRECTIONS[direction]}
    for constant, dtype in zip(("A_AS", "B_AS"), map(problem.arithmetic_type, operands), strict=False):
        types[constant] = "tf32" if tf32 and dtype == FP32 else dtype.name

    workspace = Workspace()
    target = Destination(problem, address_of(result.name), result, parts, workspace)
    main = kernel(f"conv/{source}", name, **common, **types, **constants, **target.constants)
    first = Launch(main, blocks, threads, [*(tensor.name for tensor in operands), target, *arguments])
    launches = [*target.folding(device), first, *target.adding_parts(device)]
    if parts == 1:
        return Plan(launches, workspace.size, min(chain, problem.terms), variant)
    return Plan(launches, workspace.size, min(chain + parts, problem.terms), {**variant, "parts": parts})
