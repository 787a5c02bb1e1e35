"""A large table is laid out without rich."""

import pytest
from rich.text import Text

from mdriver.results.figures import fixed
from tests.report.records import lines, ran
from tests.support import SAMPLES

ON_A_TERMINAL = """
    import sys
    from mdriver.cli import main
    sys.stdout.isatty, sys.argv[1:] = lambda: True, ["compare", "old", "new"]
    main()
"""


@pytest.mark.parametrize("on_terminal", [False, True])
def test_a_large_table_looks_like_a_small_one(mdriver, on_terminal):
    def shown(driver):
        result = (
            driver.env(COLUMNS=200, TERM="xterm", NO_COLOR=None).python(ON_A_TERMINAL)
            if on_terminal
            else driver("compare old new")
        )
        assert ("\x1b[1;31mmissing" in result.out) == on_terminal
        return [Text.from_ansi(line).plain for line in result.lines]

    mdriver.write("new", stored := (SAMPLES / "results-1.jsonl").read_text())
    mdriver.write("old", stored + lines([ran("漢字 [b]", 123.0)]))
    assert shown(mdriver.setting("mdriver.results.tables._MOST_ROWS_FOR_RICH", 0)) == shown(mdriver)


@pytest.mark.parametrize(
    ("value", "text"), [(0.00531, "0.00531"), (0.0531, "0.0531"), (0.09996, "0.100"), (531.0, "531.00"), (0.0, "0.00")]
)
def test_a_small_figure_keeps_three_digits(value, text):
    assert fixed(value, 2) == text
