"""A library draws its own dropout masks and does not show them. Its result must then look like one under ours."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mdriver.base import digests
from mdriver.host_ref.lib.data import Array, finite_part
from mdriver.host_ref.lib.reference import Share
from mdriver.host_ref.rnn.layers import Pass
from mdriver.ops.lib.network import Network

FEWEST_EVENTS = 200  # dropped elements, and kept ones, from which the statistics are about normal
_DRAWS, _DEVIATIONS = 24, 12  # Student's t with 23 degrees of freedom exceeds 12 less than once in 10^10
_MOST_ELEMENTS = 1 << 16  # of each draw that are kept
_MARGIN, _ROUGH_BOUND = 8, 0.75


@dataclass(frozen=True)
class Draws:
    reach: Mapping[str, float]  # by output: how far another mask may take an element
    name: str  # of the main output
    thinned: Array  # its elements under each mask
    roughly: bool  # the statistics are not normal, so only a result far from its size counts

    def shares(self, found: Array) -> list[Share]:
        """Each draw is held against the mean of the others, and so is what was found."""
        if (count := len(self.thinned)) < _DRAWS:
            return []
        values, others = np.vstack([self.thinned, _thinned(found)]), (self.thinned.sum(0) - self.thinned) / (count - 1)
        means = np.vstack([others, others[0]])
        statistics = {
            "log of the variance under dropout": np.log(((values - means) ** 2).mean(1)),
            "size against the mean under dropout": (values * means).sum(1) / (means**2).sum(1),
        }
        least = _ROUGH_BOUND * self.roughly
        return [
            Share(self.name, what, float(theirs), float(np.mean(ours)), max(least, _DEVIATIONS * spread))
            for what, (*ours, theirs) in list(statistics.items())[self.roughly :]
            if (spread := float(np.std(ours, ddof=1))) + least > 0  # else no mask reaches it
        ]


class HiddenMask:
    def __init__(self, network: Network) -> None:
        self._network, p = network, network.probability
        self.has_enough_events = network.dropout.count * min(p, 1 - p) >= FEWEST_EVENTS
        self._is_judged = self.has_enough_events or (p <= 0.5 and network.dropout.count >= FEWEST_EVENTS)
        self._latest: dict[str, Draws] = {}  # by its inputs' hash, as each repeated call differs and is judged

    def masks(self, number: int) -> list[Array]:
        """The layers share one in every other draw, as in MIOpen, and have their own in the rest, as in PyTorch."""
        dropout, between = self._network.dropout, self._network.layers - 1
        randoms = (np.random.default_rng([dropout.seed, number, layer * (number % 2)]) for layer in range(between))
        return [(random.random(dropout.shape) >= dropout.probability) * dropout.scale for random in randoms]

    def draws(self, computation: Pass, inputs: Mapping[str, Array], for_statistics: bool) -> Draws:
        if (key := digests.of_all(digests.of_text(one.tobytes()) for one in inputs.values())) not in self._latest:
            self._latest = {key: self._drawn(computation, _DRAWS if for_statistics and self._is_judged else 2)}
        return self._latest[key]

    def _drawn(self, computation: Pass, count: int) -> Draws:
        largest, thinned = dict[str, float](), []
        for number in range(count):
            drawn = computation.outputs(self.masks(number))
            for key, output in drawn.items():
                largest[key] = np.abs(finite_part(output.value)).max(initial=largest.get(key, 1))
            thinned.append(_thinned(drawn[name := next(iter(drawn))].value))
        reach = {key: _MARGIN * self._network.dropout.scale * size for key, size in largest.items()}
        return Draws(reach, name, np.stack(thinned), roughly=not self.has_enough_events)


def _thinned(values: Array) -> Array:
    if values.size <= _MOST_ELEMENTS:
        return values.ravel().astype(float)
    return values.ravel()[np.random.default_rng(0).integers(values.size, size=_MOST_ELEMENTS)].astype(float)
