"""Sweeps of which the usual run takes a covering sample, and --thorough the rest."""

import pytest


def thorough(*values):
    return pytest.param(*values, marks=pytest.mark.thorough)


def in_turns(cases, variants):
    """Each case with each variant. The usual run has each case once, and the variants take turns."""
    return [
        (pytest.param if column == row % len(variants) else thorough)(case, variant)
        for row, case in enumerate(cases)
        for column, variant in enumerate(variants)
    ]
