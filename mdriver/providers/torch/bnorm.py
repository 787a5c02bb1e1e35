"""Batch normalisation through PyTorch, which picks cuDNN, MIOpen or its own kernels as it would for a model."""

from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.bnorm import EPSILON, MOMENTUM, BatchNorm
from mdriver.providers.torch.lib.activation import EXACT_IN_16_BITS, activate
from mdriver.providers.torch.lib.bridge import TorchSolver

_RUNNING = ("running_mean", "running_var")
_IMPLEMENTATIONS = ("native", "cuDNN", "MIOpen")  # by the index that PyTorch returns


class TorchBatchNorm(TorchSolver[BatchNorm]):
    def allowances(self, problem: BatchNorm, on_cpu: bool) -> list[Allowance]:
        """On a GPU, its own backward kernels round the sums to the tensors' type."""
        return [Allowance.NARROW_MATH] * (problem.pass_name == "bwd" and not on_cpu)

    def call(self, torch: Any, problem: BatchNorm, tensors: dict[str, Any]) -> Call:
        t = {name: _as_torch_wants(problem, name, tensor) for name, tensor in tensors.items()}
        results: dict[str, Any] = {}
        used = None
        # PyTorch has no fused activation: rounding between its two calls would not be the same problem.
        widen = problem.activation.kind not in EXACT_IN_16_BITS
        scale = t["scale"].float()
        bias = t["bias"].float() if "bias" in t else torch.zeros_like(scale)
        mean, variance = _statistics(problem, t)

        def forward(x: Any) -> tuple[Any, Any, Any]:
            nonlocal used
            v, saved_mean, saved_inv, _, index = torch._batch_norm_impl_index(
                x.float() if widen else x, scale, bias, mean, variance, problem.reduces, MOMENTUM, EPSILON, True
            )
            used = _IMPLEMENTATIONS[index]
            return activate(torch, problem.activation, v).to(x.dtype), saved_mean, saved_inv

        def run_forward() -> None:
            results.clear()  # so that the allocator hands out the same memory again
            for name in _RUNNING if problem.ping_pong else ():
                t[name].copy_(t[f"old_{name}"])
            results.update(zip(("y", "saved_mean", "saved_inv"), forward(t["x"]), strict=True))

        def collect() -> None:
            for name in results.keys() & t.keys():
                t[name].copy_(results[name])

        if problem.pass_name != "bwd":
            return Call(run_forward, collect, lambda: used)

        # The forward pass is outside the timing, so PyTorch always has saved statistics.
        x = t["x"].to(t["dy"].dtype)
        leaves = x, scale, bias = [tensor.detach().requires_grad_() for tensor in (x, scale, bias)]
        y = forward(x)[0]

        def run_backward() -> None:
            results.clear()
            with torch.autograd.set_multithreading_enabled(False):
                gradients = torch.autograd.grad(y, leaves, t["dy"], retain_graph=True)
            results.update(zip(("dx", "dscale", "dbias"), gradients, strict=True))

        return Call(run_backward, collect, lambda: used)


def _as_torch_wants(problem: BatchNorm, name: str, tensor: Any) -> Any:
    """Statistics as vectors, and per-activation data as a matrix of samples by features; always views."""
    if name not in ("x", "y", "dy", "dx"):
        return tensor.as_strided((problem.view.channels,), (1,))
    return tensor if problem.spatial else tensor.as_strided(problem.view[:2], (problem.view.channels, 1))


def _statistics(problem: BatchNorm, t: dict[str, Any]) -> tuple[Any, Any]:
    if problem.reduces:
        return t.get("running_mean"), t.get("running_var")
    return t["est_mean"], (t["est_inv"].double() ** -2 - EPSILON).float() if problem.inverse_variance else t["est_var"]


SOLVER = TorchBatchNorm()
