"""The structures of fused.h, and the launch of fold.hip."""

import math
from ctypes import Structure, c_float, c_uint32, c_uint64, c_void_p

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import Tensor
from mdriver.kernels import kernel
from mdriver.kernels.lib.divisor import DIVIDEND_LIMIT, Divisor, divisor
from mdriver.kernels.lib.workspace import Workspace
from mdriver.ops.conv.problem import Conv
from mdriver.ops.lib.epilogue import EPSILON, NORM_TENSORS, Norm
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Buffers, Launch

_THREADS = 256
_AFFINE_BYTES = 8


class _Extent(Structure):
    _fields_ = (("value", c_uint64), ("narrow", Divisor))


class _Places(Structure):
    _fields_ = (
        *((name, _Extent) for name in ("feature_gap", "features", "channel_gap", "padded", "groups")),
        ("real", c_uint32),
    )


class EpilogueArgument(Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("b", *NORM_TENSORS, "of_features")),
        ("places", _Places),
        ("eps", c_float),
        ("activate", c_float * 3),
    )


def _extent(value: int) -> _Extent:
    return _Extent(value, divisor(value if value < DIVIDEND_LIMIT else 0))


class Fused:
    """A problem's epilogue, for sums that are laid out as `stored`. That may pad the channels of its `groups`."""

    def __init__(self, problem: Conv, stored: Tensor, groups: int, workspace: Workspace) -> None:
        self._problem, self._stored, self._groups = problem, stored, groups
        self._features = stored.count // stored.shape[0] if problem.epilogue.norm is Norm.BY_FEATURE else 0
        self._folded = workspace.take(_AFFINE_BYTES * self._features) if self._features else lambda buffers: 0

    @property
    def constants(self) -> dict[str, int | str]:
        epilogue = self._problem.epilogue
        named = {"NORM": epilogue.norm.name, "ACTIVATION": epilogue.activation.kind.name}
        return {"BIASED": epilogue.biased, **named} if epilogue else {}

    def __call__(self, buffers: Buffers) -> EpilogueArgument:
        epilogue, stored, groups = self._problem.epilogue, self._stored, self._groups
        if not epilogue:
            return EpilogueArgument()
        feature_gap = 1 if stored.memory_order[0] == 0 else stored.shape[0]
        extents = feature_gap, self._features, stored.strides[1], stored.shape[1] // groups, groups
        return EpilogueArgument(
            *(buffers.get(name) for name in ("b", *NORM_TENSORS)),
            self._folded(buffers),
            _Places(*map(_extent, extents), self._problem.out_channels // groups),
            EPSILON,
            epilogue.activation.parameters,
        )

    def fold_launches(self, device: DeviceInfo) -> list[Launch]:
        """The launch of fold.hip, if there is one. It has to run first."""
        if not self._features:
            return []
        stored, strides = self._stored, self._problem.tensors[-2].strides
        blocks = min(ceil_div(self._features, _THREADS), 64 * device.compute_units)
        constants = dict(self.constants, ACTIVATION="IDENTITY", WIDE=stored.count >= DIVIDEND_LIMIT)
        code = kernel("conv/fold.hip", "conv_fold", THREADS=_THREADS, RESULT_T=stored.dtype.name, **constants)
        pixels = _extent(stored.strides[-1]), _extent(math.prod(stored.shape[2:]))
        return [
            Launch(code, blocks, _THREADS, [self, (c_uint64 * 2)(strides[1], strides[-1]), *pixels, c_uint32(blocks)])
        ]
