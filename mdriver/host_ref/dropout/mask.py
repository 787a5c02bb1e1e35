"""Statistical tests of a drawn mask. Each counts events whose chance is known if the draws are independent.

By Chernoff's bound, a share f of n events of chance q has a probability of at most exp(-n KL(f, q)), however few the
events are. That is the only assumption, so no test has a fitted threshold.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mdriver.host_ref.lib.bounds import FALSE_ALARMS
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Share

_LANES, _BLOCK, _LONGEST_LAG = 256, 256, 1 << 14


class _Tests(NamedTuple):
    """Several of one kind."""

    what: str  # with {} for the label
    labels: Array
    counts: Array
    events: Array
    chance: float
    overlap: int = 1  # the events fall into so many sets, in each of which they are independent

    @property
    def surprise(self) -> Array:
        """At least minus the logarithm of each one's probability."""
        found = self.counts / self.events
        sides = (found, self.chance), (1 - found, 1 - self.chance)
        return np.asarray(sum(np.where(f > 0, f * np.log(f / q), 0) for f, q in sides) * self.events / self.overlap)


def share_kept(kept: int, count: int, p: float) -> Share:
    if not 0 < p < 1:
        return Share("mask", "share kept", kept / count, 1 - p, 0.5 / count)
    return _worst([_Tests("share kept", np.zeros(1), np.array([kept]), np.array([count]), 1 - p)])


def least_likely(runs: Mapping[int, Array], count: int, p: float) -> Share:
    """`runs` are parts of the mask by their start, with a row for each seed."""
    dropped = ~np.concatenate([*runs.values()], axis=1)
    indices = np.concatenate([start + np.arange(run.shape[1]) for start, run in runs.items()])
    return _worst([*_by_region(dropped, indices, count, p), *_by_pairs(~runs[0], p)])


def _by_region(dropped: Array, indices: Array, count: int, p: float) -> Iterator[_Tests]:
    seeds, of_element = len(dropped), dropped.sum(0)

    def grouped(what: str, group: Array) -> _Tests:
        labels, numbers = np.unique(group, return_inverse=True)
        return _Tests(what, labels, np.bincount(numbers, of_element), seeds * np.bincount(numbers), p)

    yield grouped("share dropped", np.zeros_like(indices))
    yield grouped(f"share dropped of the {_BLOCK} from element {{}}", indices // _BLOCK * _BLOCK)
    for lanes in (4, _LANES):
        yield grouped(f"share dropped where the index modulo {lanes} is {{}}", indices % lanes)
    tiles = 2 ** np.arange(1, 17)
    lengths = np.unique(np.clip([*tiles, *count % tiles], 1, len(indices)))
    for end, along in (("first", of_element), ("last", of_element[::-1])):
        yield _Tests(f"share dropped of the {end} {{}}", lengths, np.cumsum(along)[lengths - 1], seeds * lengths, p)


def _by_pairs(dropped: Array, p: float) -> Iterator[_Tests]:
    seeds, length = dropped.shape
    others = np.arange(1, seeds)
    both = (dropped[0] & dropped[1:]).sum(1)
    yield _Tests(
        "share dropped under both the seed and its XOR with {}", others, both, np.full(len(others), length), p * p
    )
    lags = np.arange(1, min(length, _LONGEST_LAG + 1))
    size = 1 << (length + len(lags)).bit_length()
    powers = sum(np.abs(np.fft.rfft(row, size)) ** 2 for row in dropped)
    pairs = np.rint(np.fft.irfft(powers, size)[lags])
    yield _Tests("share of pairs {} apart that are both dropped", lags, pairs, seeds * (length - lags), p * p, 2)


def _worst(kinds: list[_Tests]) -> Share:
    """The bound is such that all the tests together raise a false alarm with a probability of FALSE_ALARMS at most."""
    kinds = [tests for tests in kinds if len(tests.labels)]
    most = math.log(2 * sum(len(tests.labels) for tests in kinds) / FALSE_ALARMS)
    return max((_share(tests, most) for tests in kinds), key=lambda one: abs(one.found - one.expected) / one.bound)


def _share(tests: _Tests, most: float) -> Share:
    at = int(tests.surprise.argmax())
    found, events = float(tests.counts[at] / tests.events[at]), int(tests.events[at])
    # The shares that would have passed, on the side where this one lies.
    shares = np.linspace(tests.chance, found >= tests.chance, 2)
    for _ in range(60):
        middle = shares.mean()
        surprise = tests._replace(counts=np.array(middle * events), events=np.array(events)).surprise
        shares[int(surprise > most)] = middle
    bound = max(abs(shares[1] - tests.chance), most / 3 / events)  # a few events always pass, as draws round a tiny p
    return Share("mask", tests.what.format(tests.labels[at]), found, tests.chance, float(bound))
