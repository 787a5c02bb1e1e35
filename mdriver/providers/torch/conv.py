"""Convolution through PyTorch, which calls cuDNN or MIOpen as it would for a model."""

from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.conv import Conv
from mdriver.providers.torch.lib.bridge import TorchSolver
from mdriver.runtime.device import DeviceInfo


def geometry(problem: Conv) -> tuple[Any, ...]:
    """The last arguments of `torch.convolution`."""
    stride, pad, dilation, output_pad = (
        [getattr(axis, field) for axis in problem.axes] for field in ("stride", "pad", "dilation", "output_pad")
    )
    return stride, pad, dilation, problem.transposed, output_pad, problem.groups


def convolution_allowances(on_cpu: bool) -> list[Allowance]:
    """16-bit sums go through the type, as in col2im or split-K, and operands are padded with zeros.

    On a CPU, oneDNN pads them only for some instruction sets, such as AVX-512's bf16 products.
    """
    return [Allowance.NARROW_SUMS, Allowance.LOOSE_NAN, *[Allowance.WINOGRAD] * (not on_cpu)]


class TorchConv(TorchSolver[Conv]):
    def refusal(self, problem: Conv, device: DeviceInfo) -> str | None:
        if problem.dtype.size == 1:
            return f"PyTorch has no convolution in {problem.dtype.name}"
        if problem.vector > 1 or any(problem.casts) or problem.blends:
            return "PyTorch has no vectorised layouts, cast types, alpha or beta"
        return None

    def allowances(self, problem: Conv, on_cpu: bool) -> list[Allowance]:
        return [] if problem.is_bias else convolution_allowances(on_cpu)

    def call(self, torch: Any, problem: Conv, tensors: dict[str, Any]) -> Call:
        if problem.pass_name == "bias_fwd":

            def add_bias() -> None:
                tensors["y"].add_(tensors["b"])

            return Call(add_bias, implementation=lambda: "add_")

        settings = geometry(problem)
        # A gradient stands in for its tensor where only the shape and the layout count.
        x, w = (tensors.get(name, tensors.get(f"d{name}")) for name in "xw")
        results: list[Any] = []

        def run() -> None:
            results.clear()  # so that the allocator hands out the same memory again
            torch.backends.cudnn.allow_tf32 = problem.tf32
            if problem.pass_name == "fwd":
                results.append(torch.convolution(x, w, None, *settings))
            elif problem.pass_name == "bias_bwd":
                results.append(tensors["dy"].sum((0, *range(2, 2 + len(problem.axes))), keepdim=True))
            else:
                wanted = [problem.pass_name == "bwd", problem.pass_name == "wrw", False]
                gradients = torch.ops.aten.convolution_backward(tensors["dy"], x, w, None, *settings, wanted)
                results.append(gradients[wanted.index(True)])

        def collect() -> None:
            tensors[problem.result.name].copy_(results[0])

        operator = {"fwd": "convolution", "bias_bwd": "sum"}.get(problem.pass_name, "convolution_backward")
        return Call(run, collect, lambda: operator)


SOLVER = TorchConv()
