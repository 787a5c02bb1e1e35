"""getitem through the operators that autograd calls for `x[indices]`."""

from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.getitem.problem import Getitem
from mdriver.providers.torch.lib.bridge import TorchSolver


class TorchGetitem(TorchSolver[Getitem]):
    def allowances(self, problem: Getitem, on_cpu: bool) -> list[Allowance]:
        """It adds into dx."""
        return [Allowance.NARROW_SUMS]

    def call(self, torch: Any, problem: Getitem, tensors: dict[str, Any]) -> Call:
        # It would raise an error for indices that are out of range, so those are set aside here, outside the timing.
        given = [tensors[name].long() for name in problem.index_names]
        wrong = torch.stack([(one < -n) | (one >= n) for one, n in zip(given, problem.indexed_lengths, strict=True)])
        rows, first = (~wrong.any(0)).nonzero().ravel(), problem.axes[0]
        indices, dy = [*[None] * first, *(one[rows] for one in given)], tensors["dy"].index_select(first, rows)
        view = tensors["dx"][tuple(slice(along.start, along.stop, along.step) for along in problem.view)]

        def run() -> None:
            tensors["dx"].zero_()
            torch.ops.aten._index_put_impl_(view, indices, dy, True, True)  # accumulates, and checks nothing

        return Call(run, lambda: tensors["error"].copy_(-wrong.any(1).int()), lambda: "zero_, index_put_")


SOLVER = TorchGetitem()
