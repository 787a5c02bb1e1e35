"""reduceextreme through PyTorch."""

from functools import partial
from typing import Any

from mdriver.core.plan import Call
from mdriver.ops.reduceextreme import ReduceExtreme
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchReduceExtreme(TorchSolver[ReduceExtreme]):
    def call(self, torch: Any, problem: ReduceExtreme, tensors: dict[str, Any]) -> Call:
        name = "arg" * (not problem.gives_values) + problem.operation.name.lower()
        x, *outputs = tensors.values()
        return returning(partial(getattr(torch, name), x, problem.axes[0]), outputs, name)


SOLVER = TorchReduceExtreme()
