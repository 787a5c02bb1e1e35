"""reduce through PyTorch."""

import math
from collections.abc import Callable
from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.core.tensor import FP64
from mdriver.ops.lib.reduction import Operation
from mdriver.ops.reduce import Reduce
from mdriver.providers.torch.lib.bridge import TorchSolver, returning

_NORMS = {Operation.NORM1: 1, Operation.NORM2: 2, Operation.MAX_ABS: math.inf}


class TorchReduce(TorchSolver[Reduce]):
    def allowances(self, problem: Reduce, on_cpu: bool) -> list[Allowance]:
        """Its extremes cannot pass over a NaN."""
        return [Allowance.LOOSE_NAN] * (problem.operation.selects and not problem.propagates_nan)

    def call(self, torch: Any, problem: Reduce, tensors: dict[str, Any]) -> Call:
        x, y = tensors["x"].view([axis.length for axis in problem.merged_axes]), tensors["y"]
        axes = [number for number, axis in enumerate(problem.merged_axes) if axis.reduced]
        if not axes:  # to PyTorch that would mean all
            x, axes = x.unsqueeze(0), [0]
        if problem.positions:
            return returning(
                lambda: _with_positions(torch, problem.operation, _as_one(x, axes)), [y, tensors["indices"]]
            )
        # Its accumulators are fp32 anyway. Asking for a result of that type avoids rounding twice.
        accumulator = getattr(torch, problem.accumulator.numpy_name)
        wide = problem.blends or problem.accumulator == FP64 or (problem.operation is Operation.PRODUCT)
        reduced = _operator(torch, problem.operation, x, axes, accumulator if wide else None)
        if not problem.blends:
            return returning(reduced, [y])

        def blend() -> None:
            result = reduced().view(y.shape).to(accumulator).mul_(problem.alpha)
            y.copy_(result.add_(y, alpha=problem.beta) if problem.beta else result)

        return Call(blend)


def _operator(torch: Any, operation: Operation, x: Any, axes: list[int], dtype: Any) -> Callable[[], Any]:
    if operation in _NORMS:
        return lambda: torch.linalg.vector_norm(x, _NORMS[operation], axes, dtype=dtype)
    return {
        Operation.SUM: lambda: x.sum(axes, dtype=dtype),
        Operation.MEAN: lambda: x.mean(axes, dtype=dtype),
        Operation.MIN: lambda: x.amin(axes),
        Operation.MAX: lambda: x.amax(axes),
        Operation.PRODUCT: lambda: torch.prod(*_as_one(x, axes), dtype=dtype),
    }[operation]


def _with_positions(torch: Any, operation: Operation, along: tuple[Any, int]) -> Any:
    x, axis = along
    if operation is Operation.MIN:
        return torch.min(x, axis)
    return torch.max(x.abs() if operation is Operation.MAX_ABS else x, axis)


def _as_one(x: Any, axes: list[int]) -> tuple[Any, int]:
    """For operators that take a single axis. Several cost a copy."""
    if len(axes) == 1:
        return x, axes[0]
    last = list(range(-len(axes), 0))
    return x.movedim(axes, last).flatten(last[0]), -1


SOLVER = TorchReduce()
