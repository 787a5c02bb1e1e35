"""--shrink reaches every size of every op, so none can be left undeclared."""

import re

import pytest

from tests.conformance import spoilers
from tests.conformance.each import every_op, small_lines
from tests.shrink.synthetic import elements, shrink
from tests.support.cases import cases_of


@every_op
def test_a_failure_of_every_problem_ends_at_a_tiny_one(op):
    cases = cases_of(op)
    for line in (cases.realistic[0], cases.compared[-1]):
        assert elements(shrink(line, lambda problem: True).problem) <= 2, line


@pytest.mark.thorough
@every_op
def test_a_limit_on_the_elements_is_approached(op):
    cases = cases_of(op)
    for line in (*cases.realistic, *cases.compared):
        assert elements(shrink(line, lambda problem: True).problem) <= 2, line
    found = shrink(cases.realistic[0], lambda problem: elements(problem) > 1000)
    assert 1000 < elements(found.problem) < 1300 and re.fullmatch("passes at .*, fails at .*", found.findings[0])


@pytest.mark.thorough
@every_op
def test_the_shrunk_line_fails_when_it_is_run(mdriver, op):
    faulty = mdriver.injecting(spoilers.spoil, spoilers.write_past_each_result)
    record = faulty(f"{small_lines(op)[0]} -i 1 --probes none --shrink --json -").records[0]
    (again,) = faulty.again(record["shrunk"]["command"]).records
    assert record["shrunk"]["complete"] and again["damage"] and again["pass"] == record["pass"]
    assert again["solver"] == record["solver"] and (again["bytes"] or 0) < record["bytes"]
