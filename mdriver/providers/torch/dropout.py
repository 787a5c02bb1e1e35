"""dropout through the operators behind torch.nn.Dropout, which draw from PyTorch's own generator."""

from typing import Any

from mdriver.core.plan import Call
from mdriver.ops.dropout import Dropout
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchDropout(TorchSolver[Dropout]):
    def call(self, torch: Any, problem: Dropout, tensors: dict[str, Any]) -> Call:
        source, result, mask = tensors[problem.source], tensors[problem.result], tensors["mask"].view(torch.bool)
        if problem.draws:
            torch.manual_seed(problem.seed)
            return returning(
                lambda: torch.native_dropout(source, problem.probability, True), [result, mask], "native_dropout"
            )
        masking = torch.ops.aten.native_dropout_backward
        return returning(lambda: masking(source, mask, problem.scale), [result], "native_dropout_backward")


SOLVER = TorchDropout()
