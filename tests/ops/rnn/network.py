"""What the cases of rnn and rnn_seq share."""

import itertools

from hypothesis import strategies as st

from tests.ops.dropout.cases import philox
from tests.support.shapes import choices, suffixes

ORDERS = {"relu": [0], "tanh": [0], "lstm": [0, 1, 3, 2], "gru": [1, 0, 2]}
# Its results are bounded, and their last digit is lost in the steps' rounding.
IMMUNE = ("truncation", "saturation", "clamp at 1000")
WIDTHS = "-W 12 -H 20"


def random_lines(op, sequences):
    """Each width is compiled, so there are few."""
    widths = st.sampled_from([WIDTHS, "-W 20 -H 20 -p 1", "-W 1 -H 1", "-W 7 -H 3", "-W 16 -H 40"])
    flags = {"-m": tuple(ORDERS), "-l": (1, 2, 3), "-r": (0, 1), "-b": (1, 0), "-U 1 -P": (0, 0.4, 1)}
    return st.builds(
        f"{op}{{}} {{}} {{}} {{}} -F {{}}".format, suffixes, sequences, widths, choices(flags), st.sampled_from("124")
    )


def modules_with(torch, problem, w):
    """One for each layer. Their parameters are cut from w, so that autograd gives dw."""
    order, width, directions = ORDERS[problem.mode], problem.width, problem.directions
    lines, suffixes = len(order) * width, ["", "_reverse"][:directions]
    inputs = [problem.input_width, *[directions * width] * (problem.layers - 1)]
    kind = {"lstm": torch.nn.LSTM, "gru": torch.nn.GRU}.get(problem.mode)
    settings = {"bias": problem.biased, "bidirectional": directions == 2, "dtype": torch.float64}
    modules = [
        kind(n, width, **settings) if kind else torch.nn.RNN(n, width, 1, problem.mode, **settings) for n in inputs
    ]
    parameters, rest = [{} for _ in inputs], w
    for group in ("weight", "bias")[: 1 + problem.biased]:
        for layer, side, suffix in itertools.product(range(problem.layers), ("ih", "hh"), suffixes):
            shape = (lines, inputs[layer] if side == "ih" else width) if group == "weight" else (lines,)
            if (group, layer, side) == ("weight", 0, "ih") and problem.skips_input:
                values = torch.eye(width, dtype=torch.float64).repeat(len(order), 1)
            else:
                values, rest = rest.tensor_split([torch.Size(shape).numel()])
            parameters[layer][f"{group}_{side}_l0{suffix}"] = values.reshape(len(order), -1)[order].reshape(shape)
    assert not len(rest)
    return list(zip(modules, parameters, strict=True))


def reference(torch, problem, t):
    """Each sample runs by itself."""
    lengths, directions, letters = problem.lengths, problem.directions, "hc" if problem.mode == "lstm" else "h"
    leaves = {name: t[name].clone().requires_grad_() for name in ("x", "w", *(f"{one}x" for one in letters))}
    cells = sorted((step, -length, n) for n, length in enumerate(lengths) for step in range(length))
    packed = {(step, n): row for row, (step, _, n) in enumerate(cells)}
    p, outputs = problem.probability, directions * problem.width
    keep = torch.tensor(philox(len(cells) * outputs, problem.seed) >= p * 2**32).reshape(-1, outputs)
    results = {"y": torch.zeros(*t["x"].shape[:-1], outputs, dtype=torch.float64)}
    results |= {f"{one}y": torch.zeros_like(t["hx"]) for one in letters}
    modules = modules_with(torch, problem, leaves["w"])
    for n, length in enumerate(lengths):
        rows = [packed[step, n] for step in range(length)]
        place = {1: rows, 2: (slice(length), n), 3: (n, slice(length))}[problem.layout]
        u = leaves["x"][place]
        for layer, (module, parameters) in enumerate(modules):
            own = slice(layer * directions, (layer + 1) * directions), n
            first = [leaves[f"{one}x"][own] for one in letters]
            u = u * keep[rows] / (1 - p if p < 1 else 1) if layer else u
            u, last = torch.func.functional_call(module, parameters, (u, tuple(first) if first[1:] else first[0]))
            for letter, state in zip(letters, last if first[1:] else [last], strict=True):
                results[f"{letter}y"][own] = state
        results["y"][place] = u
    if problem.pass_name == "fwd":
        return results
    sum((values * t[f"d{name}"]).sum() for name, values in results.items()).backward()
    return {f"d{name}": leaf.grad for name, leaf in leaves.items()}


def tolerance(problem, largest):
    """ReLUs may fall on the other side in 16 bits."""
    flips = problem.mode == "relu" and problem.backward and problem.dtype.size == 2
    return 0, (0.3 if flips else max(4 * problem.dtype.epsilon, 1e-6)) * largest
