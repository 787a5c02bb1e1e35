"""The matrix product through PyTorch, which calls cuBLAS, or rocBLAS or hipBLASLt."""

from typing import Any

from mdriver.core.plan import Call
from mdriver.ops.gemm import Gemm
from mdriver.providers.torch.lib.bridge import TorchSolver


class TorchGemm(TorchSolver[Gemm]):
    def call(self, torch: Any, problem: Gemm, tensors: dict[str, Any]) -> Call:
        # Else cuBLAS may round the parts of a split sum to 16 bits, which is another problem than ours.
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        batched = problem.batches > 1
        a, b, c = (tensors[name] if batched else tensors[name][0] for name in "abc")

        def run() -> None:
            if problem.blends:
                (c.baddbmm_ if batched else c.addmm_)(a, b, alpha=problem.alpha, beta=problem.beta)
            else:
                (torch.bmm if batched else torch.mm)(a, b, out=c)

        names = ("baddbmm", "addmm") if problem.blends else ("bmm", "mm")
        return Call(run, implementation=lambda: names[not batched])


SOLVER = TorchGemm()
