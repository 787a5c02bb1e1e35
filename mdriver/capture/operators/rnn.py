"""Recurrent networks, on padded or packed sequences."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from mdriver.capture.calls import Inexpressible, Tensor, joined

_MODES = {"lstm": "lstm", "gru": "gru", "rnn_tanh": "tanh", "rnn_relu": "relu"}


def _network(mode: str, directions: Sequence[int], x: Tensor, *others: Any) -> Iterator[str]:
    if len(x.shape) == 3:
        state, _, biased, layers, dropout, training, both_ways, batch_first = others
        steps, samples = x.shape[1::-1] if batch_first else x.shape[:2]
        sequences = f"{x.base_arg('rnn_seq')} -n {samples} -k {steps} -I {3 if batch_first else 2}"
    else:
        batches, state, _, biased, layers, dropout, training, both_ways = others
        if not isinstance(batches, list):
            raise Inexpressible("packed sequences of unknown lengths")
        sequences = f"{x.base_arg('rnn')} -n {joined(batches, ',')} -k {len(batches)}"
    width, *other_widths = {part.shape[-1] for part in (state if mode == "lstm" else [state])}
    if other_widths:
        raise Inexpressible("proj_size")
    words = [sequences, f"-m {mode} -W {x.shape[-1]} -H {width} -l {layers} -r {both_ways:d} -b {biased:d}"]
    words += [f"-U 1 -P {dropout}"] * bool(dropout and training and layers > 1)
    words += ["-c 1"] * (not training and 1 in directions)
    return (" ".join([*words, f"-F {direction}"]) for direction in directions)


OPERATORS = {
    name + suffix: partial(_network, mode, directions)
    for name, mode in _MODES.items()
    for suffix, directions in (("", [1]), ("_backward", [2, 4]))
}
