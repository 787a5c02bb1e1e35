"""reducecalculation and sum through PyTorch."""

import math
from functools import partial
from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.lib.reduction import Operation
from mdriver.ops.reducecalculation import ReduceCalculation
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchReduceCalculation(TorchSolver[ReduceCalculation]):
    def allowances(self, problem: ReduceCalculation, on_cpu: bool) -> list[Allowance]:
        """nansum also drops the NaN that infinities make of a partial sum."""
        return [Allowance.LOOSE_NAN] * problem.nan_counts_as_zero

    def call(self, torch: Any, problem: ReduceCalculation, tensors: dict[str, Any]) -> Call:
        x, (axis,) = tensors["x"], problem.axes

        def product() -> Any:
            """A result in fp32 keeps its partial products from being rounded."""
            factors = x.nan_to_num(0, math.inf, -math.inf) if problem.nan_counts_as_zero else x
            return factors.prod(axis, dtype=torch.float32)

        total = partial(torch.nansum if problem.nan_counts_as_zero else torch.sum, x, axis)
        return returning(product if problem.operation is Operation.PRODUCT else total, [tensors["y"]])


SOLVER = TorchReduceCalculation()
