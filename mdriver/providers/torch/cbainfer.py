"""A fusion's stages as separate calls of PyTorch, which is how a model runs them."""

from collections.abc import Callable
from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.cbainfer import Fusion
from mdriver.ops.conv import Conv
from mdriver.ops.lib.activation import Activation, Kind
from mdriver.ops.lib.epilogue import EPSILON, Norm
from mdriver.providers.torch.conv import convolution_allowances, geometry
from mdriver.providers.torch.lib.activation import activate
from mdriver.providers.torch.lib.bridge import TorchSolver, returning


class TorchFusion(TorchSolver[Fusion]):
    def allowances(self, problem: Fusion, on_cpu: bool) -> list[Allowance]:
        """A value may overflow between two calls."""
        return [Allowance.NARROW_MATH, *convolution_allowances(on_cpu) * isinstance(problem.core, Conv)]

    def call(self, torch: Any, problem: Fusion, tensors: dict[str, Any]) -> Call:
        core, epilogue = problem.core, problem.epilogue
        b = tensors["b"].flatten() if epilogue.biased else None
        settings = geometry(core) if isinstance(core, Conv) else None

        def first() -> Any:
            return torch.convolution(tensors["x"], tensors["w"], b, *settings) if settings else tensors["x"]

        normalise = _batch_norm(torch, epilogue.norm, tensors, first()) if epilogue.normalises else lambda v: v
        calls = ["convolution"] * bool(settings) + ["batch_norm"] * epilogue.normalises
        calls += [epilogue.activation.kind.name.lower()] * bool(epilogue.activation)
        return returning(
            lambda: _activate(torch, epilogue.activation, normalise(first())), [tensors["y"]], " + ".join(calls)
        )


def _batch_norm(torch: Any, norm: Norm, tensors: dict[str, Any], sample: Any) -> Callable[[Any], Any]:
    """For tensors that are laid out like the sample. Per-activation, they are seen as images by features."""
    order = [0, *sorted(range(1, sample.dim()), key=lambda axis: -sample.stride(axis))]
    back = [order.index(axis) for axis in range(len(order))]
    parameters = [tensors[name].permute(order).flatten() for name in ("est_mean", "est_var", "scale", "bias")]

    def by_channel(v: Any) -> Any:
        return torch.nn.functional.batch_norm(v, *parameters, eps=EPSILON)

    def by_feature(v: Any) -> Any:
        stored = v.permute(order)
        return by_channel(stored.flatten(1)).reshape(stored.shape).permute(back)

    return by_channel if norm is Norm.BY_CHANNEL else by_feature


def _activate(torch: Any, act: Activation, v: Any) -> Any:
    if act.kind == Kind.RELU:
        return v.relu_()
    # The base of a power may cancel, so rounding it to 16 bits would be another problem.
    return activate(torch, act, v.float() if act.kind == Kind.POWER else v).to(v.dtype)


SOLVER = TorchFusion()
