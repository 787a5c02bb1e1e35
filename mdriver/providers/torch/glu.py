"""glu through the operators that PyTorch's function and its gradient call."""

from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.glu import Glu
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchGlu(TorchSolver[Glu]):
    def allowances(self, problem: Glu, on_cpu: bool) -> list[Allowance]:
        return [Allowance.NARROW_MATH] * on_cpu

    def call(self, torch: Any, problem: Glu, tensors: dict[str, Any]) -> Call:
        aten, x = torch.ops.aten, tensors["x"]
        if problem.backward:
            return returning(lambda: aten.glu_backward(tensors["dy"], x, problem.axis), [tensors["dx"]], "glu_backward")
        return returning(lambda: aten.glu(x, problem.axis), [tensors["y"]], "glu")


SOLVER = TorchGlu()
