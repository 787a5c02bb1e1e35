"""Finds the fewest allowances under which a call's results pass."""

from collections.abc import Callable
from typing import NamedTuple

from mdriver.base.errors import UsageError
from mdriver.core.allowance import Allowance, Allowances
from mdriver.harness.record import Check
from mdriver.harness.verification.compare import Wrong

# Takes the allowances, and whether it may raise Wrong at the first wrong element.
Checking = Callable[[Allowances, bool], list[Check]]


class Verdict(NamedTuple):
    checks: list[Check]
    admitted_by: Allowances = ()  # if they failed: what would have to be allowed besides


class Judge:
    """The strict bound comes first. An allowance that one call needed then holds for the later ones."""

    def __init__(self, granted: Allowances) -> None:
        self.granted = granted
        self.needed: Allowances = ()

    def verdict(self, checking: Checking) -> Verdict:
        if self.needed != self.granted:
            if checks := _passing(checking, self.needed):
                return Verdict(checks)
            if found := _fewest(checking, self.needed, self.granted):
                self.needed, checks = found
                return Verdict(checks)
        checks = checking(self.granted, False)
        if all(check.passed for check in checks):
            return Verdict(checks)
        try:
            wider, _ = _fewest(checking, self.granted, tuple(Allowance)) or ((), None)
        except UsageError:  # an allowance that is not granted must not turn the failure into a refusal
            wider = ()
        return Verdict(checks, tuple(one for one in wider if one not in self.granted))


def _passing(checking: Checking, allowed: Allowances) -> list[Check] | None:
    try:
        checks = checking(allowed, True)
    except Wrong:
        return None
    return checks if all(check.passed for check in checks) else None


def _fewest(checking: Checking, least: Allowances, most: Allowances) -> tuple[Allowances, list[Check]] | None:
    """The checks fail under `least`. Failing is quick and passing is not, so single additions are tried early."""
    if not (checks := _passing(checking, most)):
        return None
    spare = [one for one in most if one not in least]
    for addition in spare if len(spare) > 1 else ():
        if found := _passing(checking, allowed := tuple(one for one in most if one in (*least, addition))):
            return allowed, found
    for removal in reversed(spare) if len(spare) > 2 else ():
        if found := _passing(checking, allowed := tuple(one for one in most if one != removal)):
            most, checks = allowed, found
    return most, checks
