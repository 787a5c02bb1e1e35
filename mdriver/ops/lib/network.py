"""A recurrent network, as rnn and rnn_seq both describe it: its cells, its weights and the layout of its sequences."""

import enum
import itertools
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mdriver.core.flags import real_text
from mdriver.core.tensor import Tensor
from mdriver.ops.dropout import Dropout
from mdriver.ops.lib import layer

GATES = {"relu": 1, "tanh": 1, "lstm": 4, "gru": 3}  # in the order of MIOpen's numbers
PASS_BITS = {"fwd": 1, "bwd": 2, "wrw": 4}  # of -F
SEQUENCES = ("x", "y", "dx", "dy")  # the tensors that have a row for each step of each sample


class Layout(enum.IntEnum):
    """Of x, y and their gradients, by MIOpen's numbers."""

    PACKED = 1
    TIME_MAJOR = 2
    BATCH_MAJOR = 3


class Weights(NamedTuple):
    """The elements of w that belong to one layer. Each part is [direction][gate][unit], a matrix by its columns too."""

    wx: range
    wh: range
    bx: range
    bh: range


@dataclass(frozen=True)
class Network(layer.Layer):
    mode: str
    layers: int
    input_width: int
    width: int
    directions: int
    biased: bool
    skips_input: bool
    layout: Layout
    steps: int  # of a padded tensor
    lengths: tuple[int, ...]  # of each sample
    training: bool
    probability: float  # of dropout; 0 wherever it has no effect
    seed: int
    algorithm: int

    def sequence_words(self) -> str:
        raise NotImplementedError

    def words(self) -> Iterator[str]:
        yield f"-m {self.mode} {self.sequence_words()} -W {self.input_width} -H {self.width} -l {self.layers}"
        yield f"-r {self.directions - 1} -b {self.biased:d} -p {self.skips_input:d}"
        yield from [f"-a {self.algorithm}"] * bool(self.algorithm) + ["-c 1"] * (not self.training)
        if self.probability:
            yield f"-U 1 -P {real_text(self.probability)} -L {self.seed % 2**32} -M {self.seed // 2**32}"

    @property
    def command(self) -> str:
        return " ".join([self.base_arg, *self.words(), f"-F {PASS_BITS[self.pass_name]}"])

    @property
    def backward(self) -> bool:
        return self.pass_name != "fwd"

    @property
    def gates(self) -> int:
        return GATES[self.mode]

    @property
    def samples(self) -> int:
        return len(self.lengths)

    @cached_property
    def rows(self) -> int:
        """Of a packed tensor."""
        return sum(self.lengths)

    @cached_property
    def batch_sizes(self) -> tuple[int, ...]:
        """The samples that are alive at each step, up to the end of the longest."""
        ascending = sorted(self.lengths)
        return tuple(self.samples - bisect_right(ascending, step) for step in range(ascending[-1]))

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """The first packed row of each of those steps, and then the end of the last."""
        return tuple(itertools.accumulate(self.batch_sizes, initial=0))

    @cached_property
    def longest_first(self) -> tuple[int, ...]:
        """The samples in the order in which they are packed."""
        return tuple(sorted(range(self.samples), key=lambda sample: -self.lengths[sample]))

    @property
    def dropout(self) -> Dropout:
        """What follows each layer but the last, always with the same mask."""
        shape = self.rows, self.directions * self.width
        return Dropout(self.dtype, "fwd", shape, self.probability, ready_made=False, seed=self.seed)

    def inputs_of(self, number: int) -> int:
        """The columns of that layer's Wx."""
        return self.directions * self.width if number else 0 if self.skips_input else self.input_width

    @cached_property
    def weights(self) -> tuple[Weights, ...]:
        """For each layer. All matrices come before all biases."""
        lines = self.directions * self.gates * self.width
        sizes = [lines * columns for number in range(self.layers) for columns in (self.inputs_of(number), self.width)]
        ends = itertools.accumulate([*sizes, *[lines * self.biased] * 2 * self.layers], initial=0)
        parts = list(itertools.starmap(range, itertools.pairwise(ends)))
        matrices, biases = parts[: len(sizes)], parts[len(sizes) :]
        return tuple(map(Weights, matrices[::2], matrices[1::2], biases[::2], biases[1::2]))

    def sequence_shape(self, width: int) -> tuple[int, ...]:
        if self.layout is Layout.PACKED:
            return self.rows, width
        return (
            (self.steps, self.samples, width) if self.layout is Layout.TIME_MAJOR else (self.samples, self.steps, width)
        )

    @property
    def states(self) -> str:
        """The letters of the states that its cells have."""
        return "hc" if self.mode == "lstm" else "h"

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        state = self.layers * self.directions, self.samples, self.width
        initial = {"x": self.sequence_shape(self.input_width), **{f"{letter}x": state for letter in self.states}}
        final = {"y": self.sequence_shape(self.directions * self.width), **{f"{one}y": state for one in self.states}}
        w = {"w": (self.weights[-1].bh.stop,)}
        inputs, outputs = {**initial, **w}, final
        if self.backward:
            inputs |= {f"d{name}": shape for name, shape in final.items()}
            outputs = {f"d{name}": shape for name, shape in (initial if self.pass_name == "bwd" else w).items()}
        return *itertools.starmap(self.reads, inputs.items()), *itertools.starmap(self.writes, outputs.items())

    @property
    def flops(self) -> int:
        """Those of the matrix products, which are the same in each pass."""
        return 2 * self.rows * self.weights[-1].wh.stop

    @property
    def terms(self) -> int:
        if self.pass_name == "wrw":
            return self.rows
        longest = max(self.width, *map(self.inputs_of, range(self.layers)))
        return self.directions * self.gates * self.width if self.backward else longest

    @property
    def matrix_type(self) -> str | None:
        return self.dtype.name if self.dtype.size == 2 else None
