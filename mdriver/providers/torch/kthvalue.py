"""kthvalue through PyTorch."""

from typing import Any

from mdriver.core.plan import Call
from mdriver.ops.kthvalue import Kthvalue
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchKthvalue(TorchSolver[Kthvalue]):
    def call(self, torch: Any, problem: Kthvalue, tensors: dict[str, Any]) -> Call:
        outputs = tensors["y"], tensors["indices"]
        return returning(lambda: torch.kthvalue(tensors["x"], problem.k, problem.axis), outputs, "kthvalue")


SOLVER = TorchKthvalue()
