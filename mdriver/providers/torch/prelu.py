"""prelu through PyTorch's function, and its gradients through autograd."""

from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.prelu import Prelu
from mdriver.providers.torch.lib.bridge import TorchSolver, gradient_of, returning


class TorchPrelu(TorchSolver[Prelu]):
    def allowances(self, problem: Prelu, on_cpu: bool) -> list[Allowance]:
        """The terms of dw are a tensor."""
        return [Allowance.NARROW_MATH] * problem.backward

    def call(self, torch: Any, problem: Prelu, tensors: dict[str, Any]) -> Call:
        x, w = tensors["x"], tensors["w"]
        if not problem.backward:
            return returning(lambda: torch.prelu(x, w), [tensors["y"]], "prelu")
        return returning(gradient_of(torch, torch.prelu, x, tensors["dy"], w), [tensors["dx"], tensors["dw"]])


SOLVER = TorchPrelu()
