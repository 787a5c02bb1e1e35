"""The data gradient of a network's first layer."""

import math
from collections.abc import Sequence

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.kernels.conv import launches
from mdriver.kernels.conv.geometry import geometry, point, point_gap
from mdriver.kernels.conv.launches import THREADS
from mdriver.kernels.conv.solver import Algorithm, ConvSolver, threads_to_fill
from mdriver.ops.conv.problem import Axis, Canonical, Conv
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import most_blocks

# What keeps a thread's sums in registers, its code small and its chains short.
_MOST_CHANNELS, _MOST_TAPS, _MOST_STRIDE, _MOST_TERMS = 4, 11, 4, 8192
_MOST_SUMS, _MOST_PRODUCTS = 48, 1024  # the latter for each channel of dy


class FewChannels(ConvSolver):
    id, name, algorithm = 1009, "few_channels", Algorithm.DIRECT

    def refusal(self, problem: Conv, device: DeviceInfo) -> str | None:
        if problem.is_bias or problem.plain.direction != "bwd":
            return "it computes only the data gradient, or with -m trans the forward pass"
        conv = problem.plain
        if len(conv.axes) != 2 or conv.groups > 1 or conv.inputs > _MOST_CHANNELS:
            return f"it needs two spatial axes, one group, and a result of at most {_MOST_CHANNELS} channels"
        if any(axis.filter > _MOST_TAPS or axis.stride > _MOST_STRIDE or axis.dilation > 1 for axis in conv.axes):
            return f"along each axis it takes at most {_MOST_TAPS} taps and a stride of {_MOST_STRIDE}, and no dilation"
        if problem.terms > _MOST_TERMS:
            return f"it takes sums of at most {_MOST_TERMS} terms"
        if ceil_div(_threads(conv, 1), THREADS) > most_blocks(THREADS):
            return "it would need more blocks than a launch can have"
        return None

    def plan(self, problem: Conv, device: DeviceInfo) -> Plan:
        return _plan(problem, device, _strip_lengths(problem.plain)[0])

    def plans(self, problem: Conv, device: DeviceInfo) -> Sequence[Plan]:
        return [_plan(problem, device, cells) for cells in _strip_lengths(problem.plain)]

    def instructions(self, problem: Conv, device: DeviceInfo) -> float:
        conv, cells = problem.plain, _strip_lengths(problem.plain)[0]
        rows, columns = (ceil_div(axis.filter, axis.stride) for axis in conv.axes)
        load = 12 if point_gap(conv.y) == 1 else 150  # its lanes go along the pixels, however far apart
        each = cells * conv.w.count * 1.2 + conv.outputs * ((rows + cells - 1) * columns * load + 100)
        return max(_threads(conv, cells), threads_to_fill(device) // 2) * (each + 1000)


def _strip_lengths(conv: Canonical) -> list[int]:
    """The strip lengths to try, in cells, the longest first."""
    sums = conv.inputs * math.prod(axis.stride for axis in conv.axes)
    most = min(_MOST_SUMS // sums, _MOST_PRODUCTS // (conv.inputs * conv.taps))
    return [cells for cells in (8, 4, 2) if cells <= most] or [1]


def _cells(axis: Axis) -> int:
    return ceil_div(axis.pad % axis.stride + axis.size, axis.stride)


def _strips(conv: Canonical, cells: int) -> tuple[int, int]:
    """The strips along each axis of a plane."""
    return ceil_div(_cells(conv.axes[0]), cells), _cells(conv.axes[1])


def _threads(conv: Canonical, cells: int) -> int:
    down, across = _strips(conv, cells)
    return conv.x.shape[0] * down * across


def _plan(problem: Conv, device: DeviceInfo, cells: int) -> Plan:
    conv = problem.plain
    height, width = conv.axes
    return launches.plan(
        problem,
        device,
        "few_channels.hip",
        "conv_few_channels",
        ceil_div(_threads(conv, cells), THREADS),
        [geometry(conv), point(_strips(conv, cells))],
        chain=problem.terms,
        variant={"cells": cells},
        CELLS=cells,
        CHANNELS=conv.inputs,
        TAP_ROWS=height.filter,
        TAP_COLUMNS=width.filter,
        ROW_STRIDE=height.stride,
        COLUMN_STRIDE=width.stride,
        BLENDS=problem.blends,
    )
