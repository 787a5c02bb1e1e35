"""ctc through the operators that PyTorch's function and its gradient call."""

from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.ctc import Ctc
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchCtc(TorchSolver[Ctc]):
    def allowances(self, problem: Ctc, on_cpu: bool) -> list[Allowance]:
        """A class of probability 0 gets a gradient of NaN."""
        return [Allowance.LOOSE_NAN]

    def call(self, torch: Any, problem: Ctc, tensors: dict[str, Any]) -> Call:
        aten, x, ones = torch.ops.aten, tensors["x"], torch.ones_like(tensors["loss"])
        labels = tensors["labels"][: sum(problem.label_lengths)], problem.input_lengths, problem.label_lengths
        alive = (torch.arange(problem.steps, device=x.device)[:, None] < tensors["input_lengths"])[..., None]

        def loss_and_gradient() -> tuple[Any, Any]:
            """The operator's gradient is already that by the scores ahead of a softmax."""
            log_q = x.log_softmax(2) if problem.applies_softmax else x
            loss, alpha = aten._ctc_loss(log_q, *labels, problem.blank)
            by_scores = aten._ctc_loss_backward(ones, log_q, *labels, loss, alpha, problem.blank)
            return loss, by_scores if problem.applies_softmax else torch.where(alive, by_scores / x.exp() - 1, 0)

        return returning(loss_and_gradient, [tensors["loss"], tensors["dx"]], "_ctc_loss")


SOLVER = TorchCtc()
