"""The lines that scripts look for."""

import re

import pytest

from tests.conformance.each import for_each
from tests.support.result import NUMBER


@for_each(("line", "printed"), lambda op, cases: [pytest.param(*case, id=case[0]) for case in cases.printed.items()])
def test_they_are_the_originals(mdriver, line, printed):
    result = mdriver(f"{line} -t 1 -w 1 -i 2 --probes none").assert_passed()
    result.assert_lines(*(NUMBER.join(map(re.escape, one.split("{}"))) for one in printed))
    found, expected = (
        [one for one in lines if "Elapsed" in one or "Verifies" in one] for lines in (result.lines, printed)
    )
    assert len(found) == len(expected)
