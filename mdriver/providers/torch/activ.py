"""activ through PyTorch's functions, and for dx through autograd."""

from collections.abc import Callable
from typing import Any

from mdriver.core.plan import Call
from mdriver.ops.activ import Activ
from mdriver.ops.lib.activation import Kind
from mdriver.providers.torch.lib.activation import activate
from mdriver.providers.torch.lib.bridge import TorchSolver, gradient_of, returning


class TorchActiv(TorchSolver[Activ]):
    def call(self, torch: Any, problem: Activ, tensors: dict[str, Any]) -> Call:
        act, x = problem.activation, tensors["x"]

        def forward(v: Any) -> Any:
            if act.kind == Kind.TANH and act.parameters == (1, 1):
                return torch.tanh(v)
            if act.kind in (Kind.TANH, Kind.POWER):  # several calls: rounding between them would be another problem
                return activate(torch, act, v.float()).to(v.dtype)
            return activate(torch, act, v) if act else v.clone()

        if not problem.backward:
            return returning(lambda: forward(x), [tensors["y"]])
        dy = tensors["dy"]
        # Where autograd would copy nothing, or take the other slope on a kink.
        spelt_out: dict[Kind, Callable[[], Any]] = {
            Kind.IDENTITY: dy.clone,
            Kind.ABS: lambda: torch.where(x > 0, dy, -dy),
            Kind.CLIPPED_RELU: lambda: torch.ops.aten.hardtanh_backward(dy, x, 0, act.alpha),
            Kind.CLAMP: lambda: dy * ((x > act.alpha) & (x <= act.beta)),
        }
        return returning(spelt_out.get(act.kind) or gradient_of(torch, forward, x, dy), [tensors["dx"]])


SOLVER = TorchActiv()
