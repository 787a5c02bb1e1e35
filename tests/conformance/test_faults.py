"""Wrong results fail: in every output and type, and with the lines that scripts look for."""

import re

import pytest

from mdriver.core.tensor import Role
from tests.conformance import spoilers
from tests.conformance.each import every_op, for_each, in_each_type, small_lines
from tests.support.cases import cases_of
from tests.support.lines import problems_of
from tests.support.result import read_records

pytestmark = pytest.mark.gpu


def typed_faults(op, cases):
    """In bf16, where a fault hides best. The thorough tier has the other types."""
    for name, (edits, lines) in cases.faults.items():
        base_args = [line.split()[0] for line in in_each_type(op, lines[0])]
        coarsest = next((base_arg for base_arg in base_args if "bfp16" in base_arg), base_args[0])
        for base_arg in base_args:
            marks = () if base_arg == coarsest else pytest.mark.thorough
            yield pytest.param(edits, [f"{base_arg} {flags}" for flags in lines], marks=marks, id=f"{base_arg}: {name}")


@for_each(("edits", "lines"), typed_faults)
def test_a_fault_in_the_kernel_fails(mdriver, edits, lines):
    mdriver.assert_caught(edits, lines)


@pytest.mark.parametrize("change", [spoilers.halve_the_largest_result, spoilers.leave_the_last_result_unwritten])
@every_op
def test_one_wrong_element_fails_in_each_output(mdriver, op, change):
    lines = [line for flags in cases_of(op).small for line in in_each_type(op, flags)[::2]]
    result = mdriver.injecting(spoilers.spoil, change).batch(lines, "-- -i 1")
    assert result.code == 1 and len(result.records) >= len(lines)
    for record in result.records:
        assert record["status"] == "failed" and {check["wrong"] for check in record["checks"]} == {1}, record["command"]


@pytest.mark.parametrize(
    ("change", "role", "words"),
    [
        (spoilers.write_past_each_result, Role.OUTPUT, "buffer overrun"),
        (spoilers.change_each_input, Role.INPUT, "this input was changed"),
    ],
)
@every_op
def test_damage_fails_and_nothing_is_said_to_verify(mdriver, tmp_path, op, change, role, words):
    line = small_lines(op)[0]
    result = mdriver.injecting(spoilers.spoil, change)(f"{line} -i 1 --json r.jsonl")
    assert (result.code, result.err) == (1, "") and "FAILED" in result.out and "verifies" not in result.out.lower()
    for problem, record in zip(problems_of(line), read_records(tmp_path / "r.jsonl"), strict=True):
        assert {one["name"] for one in record["damage"]} == {t.name for t in problem.tensors if t.role is role}
        assert all(words in one["what"] for one in record["damage"]) and words in result.out


@every_op
def test_a_failure_says_where_and_how_to_reproduce_it(mdriver, tmp_path, op):
    faulty = mdriver.injecting(spoilers.spoil, spoilers.halve_the_largest_result)
    result = faulty(f"{small_lines(op)[0]} -i 1 --seed 5 --json r.jsonl")
    assert (result.code, result.err) == (1, "") and "verifies" not in result.out.lower()
    record = read_records(tmp_path / "r.jsonl")[-1]
    result.assert_lines(".*FAILED.*", r"  worst element: \w+\[.*", re.escape(f"  reproduce: {record['reproduce']}"))
    again = faulty.again(record["reproduce"]).records[-1]
    assert (again["command"], again["checks"]) == (record["command"], record["checks"])
