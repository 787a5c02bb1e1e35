"""Pooling through MIOpen, which keeps the mask at the start of its workspace."""

import ctypes
from ctypes import c_bool, c_int
from dataclasses import replace

import numpy as np

from mdriver.base.errors import UnsupportedError
from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Plan
from mdriver.core.tensor import Role, Tensor
from mdriver.ops.pool import Axis, Pool
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import ONE, ZERO, Descriptor, ints, tensor_descriptor
from mdriver.providers.miopen.lib.signatures import DATA, DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import Device, DeviceInfo

declare(
    {
        "SetNdPoolingDescriptor": (DESC, ENUM, c_int, HOST, HOST, HOST),
        "SetPoolingIndexType": (DESC, ENUM),
        "SetPoolingWorkSpaceIndexMode": (DESC, ENUM),
        "GetPoolingNdForwardOutputDim": (DESC, DESC, c_int, HOST),
        "PoolingGetWorkSpaceSizeV2": (DESC, DESC, HOST),
        "PoolingForward": (HANDLE, DESC, HOST, *TENSOR, HOST, *TENSOR, c_bool, *WORKSPACE),
        "PoolingBackward": (HANDLE, DESC, HOST, *TENSOR * 3, HOST, *TENSOR, DATA),
    }
)

_MODES = {"max": 0, "avg": 1, "avg_in": 2}
_INDEX_TYPES = {1: 0, 2: 1, 4: 2, 8: 3}  # by size


class MIOpenPool(MIOpenSolver[Pool]):
    def refusal(self, problem: Pool, device: DeviceInfo) -> str | None:
        if any(axis != Axis.padded(axis.cells, axis.size, axis.stride, axis.pad) for axis in problem.axes):
            return "MIOpen's C interface has no padding mode, and no padding gives the windows of this -z same"
        ends = (axis.cells_of(range(window, window + 1)) for axis in problem.axes for window in (0, axis.windows - 1))
        if problem.mode == "max" and not problem.backward and not all(ends):
            return "a window that holds only padding gives 0 in mdriver, and the lowest number in MIOpen"
        return None

    def plan(self, problem: Pool, device: DeviceInfo) -> Plan:
        miopen, descriptors, x = handle.current(), described(problem), problem.tensor("x")
        y = problem.pooled_placement.tensor("y", Role.OUTPUT, problem.dtype, problem.pooled_shape)
        pooling, y_descriptor = _pooling(problem, descriptors["x"]), tensor_descriptor(y)
        mask = problem.tensor("mask") if problem.positions else None
        size = miopen.library.size("PoolingGetWorkSpaceSizeV2", pooling, y_descriptor) if mask else 0
        if not (_is_channels_first(x) and _is_channels_first(y)):  # ROCm 6 transposes, into more than it asks for
            size += x.size + y.size + problem.source.size + problem.target.size

        def forward(on: Operands) -> Call:
            space = on.addresses("mask")[0] if in_place else on.workspace[0]
            tensors = ONE, *on.tensors("x"), ZERO, *on.tensors("y")
            call = miopen.call("PoolingForward", pooling, *tensors, bool(mask), space, size)
            if not mask or in_place:
                return call
            return replace(call, collect=lambda: _collect_mask(miopen.device, mask, space, *on.addresses("mask")))

        def backward(on: Operands) -> Call:
            """It needs the workspace of a forward pass, which runs now, outside the timing."""
            pooled, space = (y_descriptor, miopen.scratch("y", y.size)), miopen.scratch("mask", size)
            miopen.call("PoolingForward", pooling, ONE, *on.tensors("x"), ZERO, *pooled, bool(mask), space, size).run()
            return miopen.call(
                "PoolingBackward", pooling, ONE, *pooled, *on.tensors("dy x"), ZERO, *on.tensors("dx"), space
            )

        if problem.backward:  # gradients that overlap are added up in dx's type
            return planned(descriptors, backward, own_memory=y.size + size, allow=[Allowance.NARROW_SUMS])
        in_place = mask and size == mask.size
        return planned(descriptors, forward, 0 if in_place else size)


def _pooling(problem: Pool, x: Descriptor) -> Descriptor:
    axes, pooling = problem.axes, Descriptor("PoolingDescriptor")
    geometry = (ints(getattr(axis, field) for axis in axes) for field in ("size", "pad", "stride"))
    pooling.set("SetNdPoolingDescriptor", _MODES[problem.mode], len(axes), *geometry)
    if problem.positions:
        pooling.set("SetPoolingIndexType", _INDEX_TYPES[problem.positions.dtype.size])
        pooling.set("SetPoolingWorkSpaceIndexMode", problem.positions.in_plane)
    shape = (ctypes.c_int * len(problem.shape))()
    pooling.set("GetPoolingNdForwardOutputDim", x, len(shape), shape)
    if tuple(shape) != problem.pooled_shape:
        raise UnsupportedError(f"MIOpen gives y the shape {tuple(shape)}, and not {problem.pooled_shape}")
    return pooling


def _is_channels_first(tensor: Tensor) -> bool:
    return list(tensor.memory_order) == sorted(tensor.memory_order)


def _collect_mask(device: Device, mask: Tensor, source: int | None, target: int | None) -> None:
    """The library's is channels-first. It is poisoned afterwards, so that it cannot pass for the next call's."""
    assert source and target
    values = np.empty(mask.shape, mask.dtype.numpy_name)
    device.download(values.ctypes.data, source, mask.size)
    in_memory = np.ascontiguousarray(values.transpose(mask.memory_order))
    device.upload(target, in_memory.ctypes.data, mask.size)
    device.queue_set(source, mask.dtype.poison, mask.size)


SOLVER = MIOpenPool()
