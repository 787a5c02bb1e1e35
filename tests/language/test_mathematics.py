"""Each function stays within the error that docs/kernel-language.md states."""

import re

import pytest

from tests.language import accuracy
from tests.support import ROOT
from tests.support.tiers import thorough

NVIDIAS_WORST = 6  # ulps, by the CUDA programming guide


def stated_errors():
    page = (ROOT / "docs/kernel-language.md").read_text()
    rows = re.findall(r"^\| (`.*`) \| ([\d.]+) \| ([\d.]+) \|$", page, re.M)
    return {
        (name, kind): float(limit)
        for names, *limits in rows
        for name in re.findall(r"`(\w+)`", names)
        for kind, limit in zip(("float", "double"), limits, strict=True)
    }


@pytest.mark.parametrize("count", [2048, thorough(65536)])
def test_the_stated_errors_hold(mdriver, count):
    worst, stated = accuracy.measure(lambda line: mdriver(line), mdriver.folder, count), stated_errors()
    assert worst.keys() == stated.keys()
    assert not {key: found for key, found in worst.items() if found[0] > stated[key]}


@pytest.mark.gpu
@pytest.mark.thorough
def test_special_values_and_ordinary_ones_on_any_back_end(mdriver):
    worst = accuracy.measure(lambda line: mdriver(line), mdriver.folder, 2048)
    assert not {key: found for key, found in worst.items() if found[0] > NVIDIAS_WORST}
