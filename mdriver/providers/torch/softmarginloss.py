"""softmarginloss through the operators that PyTorch's function and its gradient call."""

from functools import partial
from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.softmarginloss import SoftMarginLoss
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchSoftMarginLoss(TorchSolver[SoftMarginLoss]):
    def allowances(self, problem: SoftMarginLoss, on_cpu: bool) -> list[Allowance]:
        """It is a chain of elementwise operators, of which one is exp."""
        return [Allowance.OVERFLOWING_EXP, Allowance.ABSOLUTE_ERROR, Allowance.NARROW_MATH, Allowance.LOOSE_NAN]

    def call(self, torch: Any, problem: SoftMarginLoss, tensors: dict[str, Any]) -> Call:
        name = "soft_margin_loss" + "_backward" * problem.backward
        operands = [tensors[name] for name in ("dy", "x", "t") if name in tensors]
        operator = partial(getattr(torch.ops.aten, name), *operands, ("none", "mean", "sum").index(problem.reduction))
        return returning(operator, [tensors["dx" if problem.backward else "y"]], name)


SOLVER = TorchSoftMarginLoss()
