"""The probes: further calls after the first check, each for one kind of mistake."""

from mdriver.base.status import StrEnum
from mdriver.core.names import members_named


class Probe(StrEnum):
    """In the order in which they run. The first two need the inputs of the timed calls."""

    REPEAT = "repeat"
    POISON = "poison"
    FRESH_INPUTS = "fresh-inputs"
    PRECISION = "precision"
    RANGE = "range"
    OFFSET = "offset"
    TERMS = "terms"
    FINE = "fine"
    NON_FINITE = "non-finite"
    MASK = "mask"

    @property
    def has_hard_data(self) -> bool:
        return self not in (Probe.REPEAT, Probe.POISON, Probe.FRESH_INPUTS)

    @property
    def suggests(self) -> str:
        """If it fails."""
        return _SUGGESTIONS[self]


_SUGGESTIONS = {
    Probe.REPEAT: "a race, state that one call leaves for the next, or a read of unwritten shared memory",
    Probe.POISON: "a read of unwritten memory or past a tensor's end, or an assumed alignment beyond 16 bytes",
    Probe.FRESH_INPUTS: "a value kept from an earlier call, an ignored input, or a fault that only some data shows",
    Probe.PRECISION: "operands or products with too few digits, or stores that do not round to the nearest",
    Probe.RANGE: "a value held in too narrow a type, a clamp, or a maximum that starts from a finite number",
    Probe.OFFSET: "a variance or a running sum that cancels",
    Probe.TERMS: "a term that is left out of a sum or a maximum, as at its end or at the seam of two tiles",
    Probe.FINE: "a comparison or a formula that loses the last digits",
    Probe.NON_FINITE: "that a NaN or an infinity is dropped, or reaches results that do not depend on it",
    Probe.MASK: "draws that ignore the seed, repeat, or miss a part of the tensor; or a fault that a hidden mask hides",
}


def probes_named(names: str) -> tuple[Probe, ...]:
    return members_named(Probe, "probe", names)
