"""softmax through the operators that PyTorch's modules and their gradients call."""

from typing import Any

from mdriver.core.plan import Call
from mdriver.ops.softmax import Softmax
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchSoftmax(TorchSolver[Softmax]):
    op = Softmax.op

    def call(self, torch: Any, problem: Softmax, tensors: dict[str, Any]) -> Call:
        rows = problem.rows
        # Views in the order of memory, or PyTorch would first copy a channels-last tensor.
        shape, strides = (rows.outer, rows.length, rows.stride), (rows.length * rows.stride, rows.stride, 1)
        t = {name: tensor.as_strided(shape, strides) for name, tensor in tensors.items()}
        name = f"_{'log_' * problem.logarithmic}softmax{'_backward_data' * problem.backward}"
        operator, output = getattr(torch, name), t[problem.output]

        def result(kind: Any) -> Any:
            if problem.backward:
                return operator(t["dy"].to(kind), t["y"].to(kind), 1, kind)
            return operator(t["x"].to(kind), 1, False)

        if (problem.alpha, problem.beta) == (1, 0):
            return returning(lambda: result(output.dtype), [output], name)

        def blend() -> None:
            """PyTorch has no fused form, and terms rounded to 16 bits would not be the same problem."""
            scaled = result(torch.float32).mul_(problem.alpha)
            output.copy_(scaled.add_(output, alpha=problem.beta) if problem.beta else scaled)

        return Call(blend, implementation=lambda: f"{name}, mul, add")


SOLVER = TorchSoftmax()
