"""rope as models write it, since PyTorch has no operator for it."""

from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.rope import Rope
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchRope(TorchSolver[Rope]):
    def allowances(self, problem: Rope, on_cpu: bool) -> list[Allowance]:
        """Each product is a tensor."""
        return [Allowance.NARROW_MATH]

    def call(self, torch: Any, problem: Rope, tensors: dict[str, Any]) -> Call:
        values, cos, sin = tensors[problem.operand], tensors["cos"], tensors["sin"]

        def turned(pairs: Any) -> Any:
            return torch.stack((-pairs[..., 1::2], pairs[..., ::2]), -1).flatten(-2)

        def result() -> Any:
            return (
                values * cos - turned(values * sin)
                if problem.backward
                else torch.addcmul(values * cos, turned(values), sin)
            )

        return returning(result, [tensors[problem.result]])


SOLVER = TorchRope()
