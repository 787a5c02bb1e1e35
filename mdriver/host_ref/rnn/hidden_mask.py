"""A library draws its own dropout masks and does not show them. Its result must then look like one of ours."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mdriver.host_ref.lib.data import Array, finite_part
from mdriver.host_ref.lib.reference import Share
from mdriver.host_ref.rnn.estimate import Estimate
from mdriver.ops.lib.network import Network

DRAWS = 24
FEWEST_EVENTS = 200  # dropped elements, and kept ones, from which the statistics are about normal
_DEVIATIONS = 12  # Student's t with 23 degrees of freedom exceeds this less than once in 10^10
_MOST_ELEMENTS = 1 << 16  # of each draw that are kept
_MARGIN = 8


def has_enough_events(network: Network) -> bool:
    return network.dropout.count * min(network.probability, 1 - network.probability) >= FEWEST_EVENTS


@dataclass(frozen=True)
class Draws:
    outputs: Mapping[str, Estimate]  # under the first mask
    reach: Mapping[str, float]  # how far from those any other mask may take an element
    name: str  # of the largest output
    thinned: Array  # its elements under each mask

    @classmethod
    def of(cls, network: Network, outputs: Callable[[Sequence[Array]], Mapping[str, Estimate]], count: int) -> "Draws":
        """The layers share a mask in every other draw, as in MIOpen, and have their own in the rest, as in PyTorch."""
        random, dropout, between = np.random.default_rng(network.seed), network.dropout, network.layers - 1

        def mask() -> Array:
            return (random.random(dropout.shape) >= dropout.probability) * dropout.scale

        first = outputs([mask()] * between)
        name, largest, thinned = next(iter(first)), dict.fromkeys(first, 1.0), []
        for number in range(count):
            drawn = outputs([mask() for _ in range(between)] if number % 2 else [mask()] * between) if number else first
            largest = {key: max(size, np.abs(finite_part(drawn[key].value)).max()) for key, size in largest.items()}
            thinned.append(_thinned(drawn[name].value))
        reach = {key: _MARGIN * dropout.scale * size for key, size in largest.items()}
        return cls(first, reach, name, np.stack(thinned))

    def shares(self, found: Array) -> Iterator[Share]:
        """Each draw is held against the mean of the others, and so is what was found."""
        count, total = len(self.thinned), self.thinned.sum(0)
        values = np.vstack([self.thinned, _thinned(found)])
        means = np.vstack([(total - self.thinned) / (count - 1), (total - self.thinned[0]) / (count - 1)])
        statistics = {
            "log of the variance under dropout": np.log(((values - means) ** 2).mean(1)),
            "size against the mean under dropout": (values * means).sum(1) / (means**2).sum(1),
        }
        for what, (*ours, theirs) in statistics.items():
            if (spread := float(np.std(ours, ddof=1))) > 0:  # else no mask reaches it
                yield Share(self.name, what, float(theirs), float(np.mean(ours)), _DEVIATIONS * spread)


def _thinned(values: Array) -> Array:
    if values.size <= _MOST_ELEMENTS:
        return values.ravel().astype(float)
    return values.ravel()[np.random.default_rng(0).integers(values.size, size=_MOST_ELEMENTS)].astype(float)
