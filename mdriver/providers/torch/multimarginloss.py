"""multimarginloss through PyTorch."""

from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.multimarginloss import MultiMarginLoss
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchMultiMarginLoss(TorchSolver[MultiMarginLoss]):
    def allowances(self, problem: MultiMarginLoss, on_cpu: bool) -> list[Allowance]:
        """Its terms have the tensors' type, and it passes over those that are NaN."""
        return [Allowance.LOOSE_NAN, Allowance.NARROW_MATH]

    def call(self, torch: Any, problem: MultiMarginLoss, tensors: dict[str, Any]) -> Call:
        x, t, w = tensors["x"], tensors["t"], tensors["w"]
        kind = x.dtype if x.is_cuda else torch.float32  # on a CPU it has no 16-bit types

        def loss() -> Any:
            settings = {"p": problem.p, "margin": problem.margin, "reduction": problem.reduction}
            return torch.nn.functional.multi_margin_loss(x.to(kind), t, weight=w.to(kind), **settings)

        return returning(loss, [tensors["y"]], "multi_margin_loss")


SOLVER = TorchMultiMarginLoss()
