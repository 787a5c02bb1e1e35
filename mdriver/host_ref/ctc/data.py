"""Labels that fit their steps, and scores that follow them."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from mdriver.host_ref.lib.data import Array
from mdriver.ops.ctc import Ctc

_REPEAT_EVERY = 5  # labels


def label_ranges(problem: Ctc) -> Iterator[slice]:
    return itertools.starmap(slice, itertools.pairwise(itertools.accumulate(problem.label_lengths, initial=0)))


def fitting_labels(problem: Ctc, drawn: Array, parity: bool) -> Array:
    """`drawn` count the classes without the blank. Equal neighbours need a step more, so not all samples get them."""
    labels, symbols = drawn.tolist(), problem.classes - 1
    for sample, (own, steps) in enumerate(zip(label_ranges(problem), problem.input_lengths, strict=True)):
        spare = steps - (own.stop - own.start)
        first_repeat = own.start + 1 + (sample + parity) % 2  # so that even two labels come both ways
        for at in range(own.start + 1, own.stop):
            if (at - first_repeat) % _REPEAT_EVERY == 0 or labels[at] == labels[at - 1]:
                labels[at] = labels[at - 1] if spare else (labels[at - 1] + 1) % symbols
                spare -= spare > 0
    return np.array([label + (label >= problem.blank) for label in labels])


def one_path(labels: Array, blank: int, steps: int) -> Array:
    """The class of each step, with the labels spread evenly."""
    shortest = np.insert(labels, np.flatnonzero(labels[1:] == labels[:-1]) + 1, blank)
    return shortest[np.arange(steps) * len(shortest) // steps] if len(labels) else np.full(steps, blank)


def lead(problem: Ctc) -> float:
    """Of a score by which its class is nearly certain, so that the loss of all steps together stays small."""
    return 4 + math.log(problem.classes * problem.steps)
