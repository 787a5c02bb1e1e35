"""The forward-backward algorithm (Graves, Fernández, Gomez and Schmidhuber, 2006), for one sample."""

import numpy as np

from mdriver.host_ref.lib.data import Array


def states_of(labels: Array, blank: int) -> Array:
    """The class of each state: the labels, with blanks between and around them."""
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    return states


def _into_each_state(emissions: Array, states: Array) -> Array:
    """The logarithm of the probability of all paths into each state at each step, without that step's own."""
    may_skip = np.where(np.append([False, False], states[2:] != states[:-2])[: len(states)], 0, -np.inf)
    paths, before = np.empty_like(emissions), np.full(len(states) + 2, -np.inf)
    before[2] = 0
    for step, emission in enumerate(emissions):
        np.logaddexp(np.logaddexp(before[2:], before[1:-1]), before[:-2] + may_skip, out=paths[step])
        before[2:] = paths[step] + emission
    return paths


def through_each_state(emissions: Array, states: Array) -> tuple[float, Array]:
    """The loss; and the logarithm of each state's share of all paths, over its own probability at that step."""
    forward, backward = _into_each_state(emissions, states), _into_each_state(emissions[::-1, ::-1], states[::-1])
    total = np.logaddexp.reduce((forward[-1] + emissions[-1])[-2:])
    return -float(total), forward + backward[::-1, ::-1] - total
