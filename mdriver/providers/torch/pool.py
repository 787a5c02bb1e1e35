"""Pooling through the functions that PyTorch's modules call."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.pool import Axis, Pool
from mdriver.providers.torch.lib.bridge import TorchSolver, gradient_of, returning
from mdriver.runtime.device import DeviceInfo

Operator = tuple[str, Callable[[Any], Any]]  # a name, and the call that makes y, or y and the maxima's offsets


class TorchPool(TorchSolver[Pool]):
    def refusal(self, problem: Pool, device: DeviceInfo) -> str | None:
        if max(math.prod(problem.shape[2:]), problem.window_volume, *(axis.stride for axis in problem.axes)) >= 2**31:
            return "PyTorch takes no plane, window or stride of 2^31 cells"
        return None

    def allowances(self, problem: Pool, on_cpu: bool) -> list[Allowance]:
        """Gradients that overlap are added up in dx's type."""
        return [Allowance.NARROW_SUMS] * problem.backward

    def call(self, torch: Any, problem: Pool, tensors: dict[str, Any]) -> Call:
        x, maximum = tensors["x"], problem.mode == "max"
        name, pool = (_maximum if maximum else _average)(torch.nn.functional, problem, x)

        def values(x: Any) -> Any:
            return pool(x)[0] if maximum else pool(x)

        if problem.backward:
            return returning(gradient_of(torch, values, x, tensors["dy"]), [tensors["dx"]], f"backward of {name}")
        if not problem.positions:
            return returning(lambda: values(x), [tensors["y"]], name)
        offsets = torch.empty(problem.pooled_shape, dtype=torch.int64, device=x.device)
        call = returning(lambda: pool(x), [tensors["y"], offsets], name)

        def collect() -> None:
            call.collect_results()
            tensors["mask"].copy_(_mask(torch, problem, offsets))

        return replace(call, collect=collect)


def _window(problem: Pool) -> dict[str, Any] | None:
    """The arguments that give these windows, unless they are beyond PyTorch's own padding."""
    axes = problem.axes
    if any(2 * axis.pad > axis.size or axis.size > axis.cells + 2 * axis.pad * (len(axes) == 2) for axis in axes):
        return None
    for ceil_mode in (False, True):
        if all(axis.windows == _windows(axis, ceil_mode) for axis in axes):
            return {**_unpadded(problem), "padding": [axis.pad for axis in axes], "ceil_mode": ceil_mode}
    return None


def _unpadded(problem: Pool) -> dict[str, Any]:
    return {"kernel_size": [axis.size for axis in problem.axes], "stride": [axis.stride for axis in problem.axes]}


def _windows(axis: Axis, ceil_mode: bool) -> int:
    count = (axis.cells + 2 * axis.pad - axis.size + ceil_mode * (axis.stride - 1)) // axis.stride + 1
    return count - (axis.start(count - 1) >= axis.cells)


def _margins(axis: Axis) -> tuple[int, int]:
    return axis.pad, max(0, axis.start(axis.windows - 1) + axis.size - axis.cells)


def _padded(functional: Any, problem: Pool, x: Any, value: float) -> Any:
    return functional.pad(x, [margin for axis in reversed(problem.axes) for margin in _margins(axis)], value=value)


def _maximum(functional: Any, problem: Pool, x: Any) -> Operator:
    name = f"max_pool{len(problem.axes)}d"
    pool = getattr(functional, name)
    if window := _window(problem):
        return name, lambda x: pool(x, **window, return_indices=True)

    cells = _padded(functional, problem, x.new_ones(1, 1, *x.shape[2:]), 0)
    empty = pool(cells, **_unpadded(problem)) == 0

    def pad_and_pool(x: Any) -> Any:
        y, offsets = pool(_padded(functional, problem, x, -math.inf), **_unpadded(problem), return_indices=True)
        return y.masked_fill(empty, 0), offsets

    return f"pad, {name}", pad_and_pool


def _average(functional: Any, problem: Pool, x: Any) -> Operator:
    rank, counted = len(problem.axes), problem.mode == "avg_in"
    name = f"avg_pool{rank}d"
    if all(axis.whole for axis in problem.axes):
        return f"adaptive_{name}", lambda x: getattr(functional, f"adaptive_{name}")(x, 1)
    pool = getattr(functional, name)
    if (window := _window(problem)) and (x.is_cuda or rank == 2):  # the cpu lacks three axes in 16 bits
        divisor = problem.window_volume if counted else None
        return name, lambda x: pool(x, **window, count_include_pad=False, divisor_override=divisor)

    def sums(x: Any) -> Any:
        return pool(_padded(functional, problem, x.float(), 0), **_unpadded(problem), divisor_override=1)

    divisors = problem.window_volume if counted else sums(x.new_ones(1, 1, *x.shape[2:])).clamp(min=1)
    return f"pad, {name}", lambda x: (sums(x) / divisors).to(x.dtype)


def _mask(torch: Any, problem: Pool, offsets: Any) -> Any:
    """From PyTorch's offsets, which are in the plane that it was given."""
    assert problem.positions
    own_padding, in_plane = _window(problem) is not None, problem.positions.in_plane
    mask, real, weight = torch.zeros_like(offsets), torch.ones_like(offsets, dtype=torch.bool), 1
    for later_axes, axis in enumerate(reversed(problem.axes)):
        before, after = (0, 0) if own_padding else _margins(axis)
        length = before + axis.cells + after
        cell, offsets = offsets % length - before, offsets // length
        start = torch.arange(axis.windows, device=mask.device).view(-1, *[1] * later_axes) * axis.stride - axis.pad
        mask += weight * (cell if in_plane else cell - start)
        real &= (cell >= 0) & (cell < axis.cells)
        weight *= axis.cells if in_plane else axis.size
    return mask * real


SOLVER = TorchPool()
