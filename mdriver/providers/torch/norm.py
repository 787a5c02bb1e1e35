"""The layer-norm family through the operators that PyTorch's modules call."""

from collections.abc import Callable
from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.core.tensor import Role
from mdriver.ops.lib.norm import Norm
from mdriver.providers.torch.lib.bridge import TorchSolver, returning

Operator = tuple[str, Callable[[], Any]]  # a name, and the call that returns the outputs in the problem's order


class TorchNorm(TorchSolver[Norm]):
    def allowances(self, problem: Norm, on_cpu: bool) -> list[Allowance]:
        if problem.pass_name == "bwd":  # parts of dw and db are added up in their own type
            return [Allowance.NARROW_SUMS]
        if on_cpu:
            return []
        # Group norm applies its rounded statistics, and RMS norm makes NaN of an infinite sum.
        return [Allowance.NARROW_MATH] * bool(problem.groups) + [Allowance.LOOSE_NAN] * (not problem.centred)

    def call(self, torch: Any, problem: Norm, tensors: dict[str, Any]) -> Call:
        t = {name: _as_torch_wants(problem, name, tensor) for name, tensor in tensors.items()}
        if problem.pass_name == "bwd":
            # PyTorch gives no dw without a weight.
            t["w"] = t["w"] if problem.affine else torch.ones_like(t["w"])
            name, operator = (_layer_norm_backward if problem.centred else _rms_norm_backward)(torch, problem, t)
        else:
            t |= {} if problem.affine else {"w": None, "b": None}
            forward = _group_norm if problem.groups else _layer_norm if problem.centred else _rms_norm
            name, operator = forward(torch, problem, t)
        outputs = [t[tensor.name] for tensor in problem.tensors if tensor.role is Role.OUTPUT]
        return returning(operator, outputs, name)


def _as_torch_wants(problem: Norm, name: str, tensor: Any) -> Any:
    """Views, with the rows along the last axis."""
    rows = problem.rows
    if name in ("w", "b", "dw", "db"):
        return tensor.as_strided((tensor.numel(),), (1,))
    if name in ("mean", "rstd"):
        return tensor.as_strided((rows.outer, rows.stride, 1), (rows.stride, 1, 1))
    if problem.groups:
        return tensor
    return tensor.as_strided((rows.outer, rows.length, rows.stride), (rows.length * rows.stride, rows.stride, 1)).mT


def _group_norm(torch: Any, problem: Norm, t: dict[str, Any]) -> Operator:
    sizes = *problem.shape[:2], problem.plane, problem.groups
    return "native_group_norm", lambda: torch.native_group_norm(t["x"], t["w"], t["b"], *sizes, problem.epsilon)


def _layer_norm(torch: Any, problem: Norm, t: dict[str, Any]) -> Operator:
    def normalise(x: Any) -> Any:
        return torch.native_layer_norm(x, [problem.rows.length], t["w"], t["b"], problem.epsilon)

    if not problem.adds:
        return "native_layer_norm", lambda: normalise(t["x"])
    # PyTorch has no fused form, and a sum rounded to 16 bits would not be the same problem.
    t |= {name: t[name].float() for name in "wb" if problem.affine}

    def add_and_normalise() -> Any:
        y, mean, rstd = normalise(t["x"].float() + t["x2"])
        return y.to(t["y"].dtype), mean, rstd

    return "add, native_layer_norm", add_and_normalise


def _layer_norm_backward(torch: Any, problem: Norm, t: dict[str, Any]) -> Operator:
    w = t["w"] if t["x"].is_cuda else t["w"].float()  # on the cpu, that is what lets the statistics be fp32
    arguments = t["dy"], t["x"], [problem.rows.length], t["mean"].float(), t["rstd"].float(), w, torch.zeros_like(w)
    return "native_layer_norm_backward", lambda: torch.ops.aten.native_layer_norm_backward(*arguments, [True] * 3)


def _is_fused(torch: Any, x: Any) -> bool:
    """From PyTorch 2.9 on, and only on GPUs. Elsewhere rms_norm is a row of separate calls, and keeps no rstd."""
    return bool(x.is_cuda) and hasattr(torch.ops.aten, "_fused_rms_norm_backward")


def _rms_norm(torch: Any, problem: Norm, t: dict[str, Any]) -> Operator:
    if _is_fused(torch, t["x"]):
        arguments = t["x"], [problem.rows.length], t["w"], problem.epsilon
        return "_fused_rms_norm", lambda: torch.ops.aten._fused_rms_norm(*arguments)

    def separately() -> Any:
        x = t["x"].float()
        rstd = (x.square().mean(-1, keepdim=True) + problem.epsilon).rsqrt()
        return (x * rstd * t["w"] if problem.affine else x * rstd).to(t["y"].dtype), rstd

    return "separate calls", separately


def _rms_norm_backward(torch: Any, problem: Norm, t: dict[str, Any]) -> Operator:
    rstd = t["rstd"].float()
    if _is_fused(torch, t["x"]):
        arguments = t["dy"], t["x"], [problem.rows.length], rstd, t["w"], [True, True]
        return "_fused_rms_norm_backward", lambda: torch.ops.aten._fused_rms_norm_backward(*arguments)

    def separately() -> Any:
        xhat, dy = t["x"] * rstd, t["dy"].float()
        g = dy * t["w"]
        dx = rstd * (g - xhat * (g * xhat).mean(-1, keepdim=True))
        return dx.to(t["dx"].dtype), (dy * xhat).sum((0, 1))

    return "separate calls", separately


SOLVER = TorchNorm()
