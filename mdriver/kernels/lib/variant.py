"""The keys of a plan's `variant`. Records and tuning databases store them, so they never change."""

from collections.abc import Mapping
from typing import TypeVar

V = TypeVar("V")

# For the parameters whose key is not their name in the code.
_KEYS = {
    "cooperative": "waits",
    "hold_weights": "keeps",
    "in_flight": "under_way",
    "in_shared": "stashed",
    "may_split": "splits",
    "occupancy": "crowd",
    "peeled": "loose",
    "prefetch": "announces",
    "splits": "parts",
    "two_level": "relay",
}


def as_variant(parameters: Mapping[str, V]) -> dict[str, V]:
    return {_KEYS.get(name, name): value for name, value in parameters.items()}
