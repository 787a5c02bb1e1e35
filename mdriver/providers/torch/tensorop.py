"""tensorop through PyTorch: one call, unless there are factors."""

from typing import Any

from mdriver.core.plan import Call
from mdriver.ops.tensorop import Operation, TensorOp
from mdriver.providers.torch.lib.bridge import TorchSolver

_FUNCTIONS = {
    Operation.ADD: "add",
    Operation.MULTIPLY: "mul",
    Operation.MINIMUM: "minimum",
    Operation.MAXIMUM: "maximum",
}


class TorchTensorOp(TorchSolver[TensorOp]):
    def call(self, torch: Any, problem: TensorOp, tensors: dict[str, Any]) -> Call:
        a = tensors["a"]
        if problem.operation is Operation.FILL:
            value = torch.tensor(problem.value).to(a.dtype).item()  # it refuses to overflow
            return Call(lambda: a.fill_(value))
        if problem.operation is Operation.SCALE:
            return Call(lambda: a.mul_(problem.value))
        function, b, c = getattr(torch, _FUNCTIONS[problem.operation]), tensors["b"], tensors["c"]
        if (problem.alpha1, problem.alpha2, problem.beta) == (1, 1, 0):
            return Call(lambda: function(a, b, out=c))

        def scaled(tensor: Any, factor: float) -> Any:
            """In fp32: rounding to 16 bits between the calls would be another problem."""
            return tensor.float() if factor == 1 else tensor.float() * factor

        def run() -> None:
            result = function(scaled(a, problem.alpha1), scaled(b, problem.alpha2))
            if problem.beta:
                torch.add(result, c, alpha=problem.beta, out=c)
            else:
                c.copy_(result)

        return Call(run)


SOLVER = TorchTensorOp()
