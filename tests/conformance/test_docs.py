"""Each op's page tells a solver's author what its problems have."""

import dataclasses
import re

from tests.conformance.each import every_op, small_lines
from tests.support import ROOT
from tests.support.lines import problems_of


def attributes_on(page):
    """The names in the first column of its table."""
    text = (ROOT / "docs/ops" / page).read_text()
    section = re.search(r"^## For solver files\n(.*?)(?=^## |\Z)", text, re.M | re.S)
    assert section, f"{page} has no section for solver files"
    return {name for cell in re.findall(r"^\| (.*?) \|", section[1], re.M) for name in re.findall(r"`(\w+)`", cell)}


@every_op
def test_the_table_for_solver_files_has_every_field_and_nothing_else(op):
    told = attributes_on(f"{op.name}.md") | attributes_on("README.md")
    for problem in (problem for line in small_lines(op) for problem in problems_of(line)):
        assert not [name for name in told if not hasattr(problem, name)]
        assert not {field.name for field in dataclasses.fields(problem)} - told
