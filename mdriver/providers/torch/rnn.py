"""rnn and rnn_seq through PyTorch's modules, which call cuDNN or MIOpen on a GPU."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.lib.network import Layout, Network
from mdriver.providers.torch.lib.bridge import TorchSolver, gradient_of, returning

_GATE_ORDERS = {"lstm": [0, 1, 3, 2], "gru": [1, 0, 2]}  # each is its own inverse
_PARAMETERS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class TorchNetwork(TorchSolver[Network]):
    def allowances(self, problem: Network, on_cpu: bool) -> list[Allowance]:
        needed = {
            Allowance.NARROW_SUMS: problem.pass_name == "wrw" or not on_cpu,  # dw step by step, and split products
            Allowance.LOOSE_NAN: problem.skips_input,  # x is multiplied by the zeros of identities
            Allowance.ABSOLUTE_ERROR: not on_cpu,  # cuDNN's tanh is approximate on narrow layers
            Allowance.HIDDEN_MASK: problem.probability > 0,
        }
        return [allowance for allowance, applies in needed.items() if applies]

    def call(self, torch: Any, problem: Network, tensors: dict[str, Any]) -> Call:
        torch.manual_seed(problem.seed)
        module, order = _module(torch, problem, tensors["w"]), _GATE_ORDERS.get(problem.mode, [0])
        parameters, parts = zip(*_parameters(module, problem), strict=True)
        for parameter, part in zip(parameters, parts, strict=True):
            values = tensors["w"][part.start : part.stop].reshape(problem.gates, -1)[order]
            parameter.detach().copy_(values.reshape(parameter.shape))
            parameter.requires_grad_(problem.training and problem.pass_name != "bwd")
        network, first = _on_our_layout(torch, module, problem), [f"{letter}x" for letter in problem.states]
        inputs, outputs = [tensors[name] for name in ("x", *first)], ["y", *(f"{one}y" for one in problem.states)]
        if not problem.backward:
            return returning(lambda: network(*inputs), [tensors[name] for name in outputs], type(module).__name__)
        given = [tensors[f"d{name}"] for name in outputs]
        if problem.pass_name == "bwd":
            backward = gradient_of(torch, network, inputs[0], given, *inputs[1:])
            return returning(backward, [tensors[f"d{name}"] for name in ("x", *first)])
        results, gradients = network(*inputs), list[Any]()

        def run() -> None:
            with torch.autograd.set_multithreading_enabled(False):
                gradients[:] = torch.autograd.grad(results, parameters, given, retain_graph=True)

        def collect() -> None:
            for gradient, part in zip(gradients, parts, strict=True):
                tensors["dw"][part.start : part.stop] = gradient.reshape(problem.gates, -1)[order].flatten()

        return Call(run, collect, lambda: "both gradients")


def _module(torch: Any, problem: Network, like: Any) -> Any:
    """Where the input is skipped, its matrices are stacked identities."""
    plain = functools.partial(torch.nn.RNN, nonlinearity=problem.mode)
    kind = {"lstm": torch.nn.LSTM, "gru": torch.nn.GRU}.get(problem.mode, plain)
    settings = {"bias": problem.biased, "dropout": problem.probability, "bidirectional": problem.directions == 2}
    torch.backends.cudnn.CUDNN_TENSOR_DTYPES.add(like.dtype)  # or in bf16 each call would gather the weights anew
    module = kind(problem.input_width, problem.width, problem.layers, **settings, device=like.device, dtype=like.dtype)
    for name, parameter in module.requires_grad_(False).named_parameters():
        if problem.skips_input and name.startswith("weight_ih_l0"):
            parameter.copy_(torch.eye(problem.width).repeat(problem.gates, 1))
    return module.train(problem.training)


def _parameters(module: Any, problem: Network) -> Iterator[tuple[Any, range]]:
    """Each with its elements of w."""
    for layer, weights in enumerate(problem.weights):
        for name, part in zip(_PARAMETERS, weights, strict=True):
            size = len(part) // problem.directions
            for direction, suffix in enumerate(("", "_reverse")[: problem.directions] if part else ()):
                yield getattr(module, f"{name}_l{layer}{suffix}"), part[direction * size :][:size]


def _on_our_layout(torch: Any, module: Any, problem: Network) -> Callable[..., Sequence[Any]]:
    """From x and the first states to y and the last. Only samples that differ from the tensor's length are packed."""
    rnn, ragged = torch.nn.utils.rnn, problem.rows < problem.steps * problem.samples
    module.batch_first = batch_first = problem.layout is Layout.BATCH_MAJOR
    device, batch_sizes = module.weight_hh_l0.device, torch.tensor(problem.batch_sizes)
    order = torch.tensor(problem.longest_first, device=device)
    ranks, lengths = order.argsort(), torch.tensor(sorted(problem.lengths, reverse=True))

    def network(x: Any, *first: Any) -> Sequence[Any]:
        if problem.layout is Layout.PACKED:
            x = rnn.PackedSequence(x, batch_sizes) if ragged else x.view(problem.steps, problem.samples, -1)
        elif ragged:
            packed = rnn.pack_padded_sequence(x.index_select(0 if batch_first else 1, order), lengths, batch_first)
            x = rnn.PackedSequence(packed.data, batch_sizes, order, ranks)
        y, last = module(x, first if len(first) > 1 else first[0])
        if problem.layout is Layout.PACKED:
            y = y.data if ragged else y.flatten(0, 1)
        elif ragged:
            sorted_y, _ = rnn.pad_packed_sequence(
                rnn.PackedSequence(y.data, batch_sizes), batch_first, 0, problem.steps
            )
            y = sorted_y.index_select(0 if batch_first else 1, ranks)
        return y, *(last if len(first) > 1 else [last])

    return network


SOLVER = TorchNetwork()
