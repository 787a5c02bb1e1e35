"""cat through PyTorch."""

from typing import Any

from mdriver.core.plan import Call
from mdriver.ops.cat import Cat
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchCat(TorchSolver[Cat]):
    def call(self, torch: Any, problem: Cat, tensors: dict[str, Any]) -> Call:
        inputs = [tensors[x.name] for x in problem.inputs]
        return returning(lambda: torch.cat(inputs, problem.axis), [tensors["y"]], "cat")


SOLVER = TorchCat()
