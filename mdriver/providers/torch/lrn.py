"""lrn in PyTorch, which has no kernel for it: its own function, too, is a row of calls around an average pooling."""

from typing import Any

from mdriver.core.plan import Call
from mdriver.ops.lrn import Lrn
from mdriver.providers.torch.lib.bridge import TorchSolver, gradient_of, returning


class TorchLrn(TorchSolver[Lrn]):
    op = Lrn.op

    def call(self, torch: Any, problem: Lrn, tensors: dict[str, Any]) -> Call:
        functional, lines, columns = torch.nn.functional, problem.lines, problem.columns
        # Its function is only across channels, and puts an even window on the other side.
        own = problem.cross and lines.before == lines.after and lines.window == problem.window

        def normalise(stored: Any) -> Any:
            x = stored.float()  # in 16 bits every step would round, and the squares could overflow
            if own:
                y = functional.local_response_norm(x, problem.window, problem.alpha, problem.beta, problem.k)
                return y.to(stored.dtype)
            x = x.view(problem.slabs, 1, lines.length, columns.length)
            squares = functional.pad(x * x, (columns.before, columns.after, lines.before, lines.after))
            sums = functional.avg_pool2d(squares, (lines.window, columns.window), stride=1, divisor_override=1)
            return (x / (sums * problem.gain + problem.k).pow(problem.beta)).to(stored.dtype).view(stored.shape)

        name = "local_response_norm" if own else "avg_pool2d and separate calls"
        if problem.backward:
            return returning(gradient_of(torch, normalise, tensors["x"], tensors["dy"]), [tensors["dx"]], name)
        return returning(lambda: normalise(tensors["x"]), [tensors["y"]], name)


SOLVER = TorchLrn()
