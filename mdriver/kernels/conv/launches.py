"""The plan around a convolution kernel's launch: where its sums go, and what runs before and after it."""

from collections.abc import Mapping, Sequence
from ctypes import Structure, c_float, c_uint64, c_void_p
from typing import Any

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.tensor import FP32, Tensor
from mdriver.kernels import kernel
from mdriver.kernels.conv.fused import EpilogueArgument, Fused
from mdriver.kernels.conv.geometry import DIRECTIONS, is_wide
from mdriver.kernels.conv.mender import NO_MENDER, Mender
from mdriver.kernels.lib.tiles.split_k import SplitK
from mdriver.kernels.lib.variant import as_variant
from mdriver.kernels.lib.workspace import Address, Workspace, address_of
from mdriver.ops.conv.problem import Conv
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Buffers, Launch

THREADS = 256


class _Result(Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("tensor", "partials")),
        ("count", c_uint64),
        *((name, c_float) for name in ("alpha", "beta")),
        ("epilogue", EpilogueArgument),
    )


def blocks_for(threads: int, device: DeviceInfo) -> int:
    """For a kernel with a grid-stride loop: enough to fill the device several times, and no more."""
    return min(ceil_div(threads, THREADS), 64 * device.compute_units)


class Destination:
    """A kernel's Result argument. With split-K it takes workspace for the partial sums."""

    def __init__(
        self, problem: Conv, address: Address, stored: Tensor, splits: int, workspace: Workspace, groups: int = 1
    ) -> None:
        """`stored` is the result as the kernel writes it, which may pad the channels of each of its `groups`."""
        self._problem, self._address, self._count, self._parts = problem, address, stored.count, splits
        self._partials = workspace.take(4 * splits * stored.count) if splits > 1 else lambda buffers: 0
        self._fused = Fused(problem, stored, groups, workspace)
        self.fold_launches = self._fused.fold_launches

    def __call__(self, buffers: Buffers) -> _Result:
        blend = self._problem.alpha, self._problem.beta
        return _Result(self._address(buffers), self._partials(buffers), self._count, *blend, self._fused(buffers))

    @property
    def constants(self) -> dict[str, int | str]:
        """The constants for the main kernel. With split-K it has no epilogue, which is left to the reduction."""
        return self._fused.constants if self._parts == 1 else {}

    def chain(self, device: DeviceInfo) -> int:
        """What the reduction after split-K adds to a plan's chain."""
        return SplitK(self._count, self._parts).chain(device)

    def split_k_launches(self, device: DeviceInfo, mender: Mender = NO_MENDER) -> list[Launch]:
        constants: dict[str, Any] = {"WIDE": is_wide([self._count]), "RESULT_T": self._problem.result.dtype.name}
        constants |= self._fused.constants | mender.constants
        split_k = SplitK(self._count, self._parts)
        return split_k.launches("conv/add_parts.hip", "conv_add_parts", device, self, mender.argument, **constants)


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
    splits: int = 1,
    tf32: bool = False,
    variant: Mapping[str, Any] = {},
    **constants: int,
) -> Plan:
    """The plan for a kernel that takes its operands, the Result, and `arguments`. `chain` is that within one split."""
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
    target = Destination(problem, address_of(result.name), result, splits, workspace)
    main = kernel(f"conv/{source}", name, **common, **types, **constants, **target.constants)
    first = Launch(main, blocks, threads, [*(tensor.name for tensor in operands), target, *arguments])
    launches = [*target.fold_launches(device), first, *target.split_k_launches(device)]
    if splits == 1:
        return Plan(launches, workspace.size, min(chain, problem.terms), variant)
    return Plan(launches, workspace.size, min(chain + splits, problem.terms), as_variant({**variant, "splits": splits}))
