"""Bad input gets one line that names it, the exit status for it, and no files."""

import pytest

from tests.conformance.each import every_op, for_each
from tests.support.cases import cases_of


def refusals(op, cases):
    for code, table in ((2, cases.invalid), (3, cases.unsupported)):
        for line, causes in table.items():
            yield pytest.param(line, code, [causes] if isinstance(causes, str) else causes, id=line)


@for_each(("line", "code", "causes"), refusals)
def test_it_is_named(mdriver, tmp_path, line, code, causes):
    mdriver.write("short.bin", "abc")
    result = mdriver(line).assert_refused(code, *causes)
    assert "FAILED" in result.out and "Verifies" not in result.out
    assert [path.name for path in tmp_path.iterdir()] == ["short.bin"]


@every_op
def test_in_a_batch_each_line_gets_its_record(mdriver, op):
    mdriver.write("short.bin", "abc")
    statuses = {
        **{f"mdriver {op.name} {flag.spellings[-1]}": "invalid" for flag in op.flags},  # a bare conv may be -m's value
        f"{op.name} --no_such_flag 1": "invalid",
        **dict.fromkeys(cases_of(op).invalid, "invalid"),
        **dict.fromkeys(cases_of(op).unsupported, "unsupported"),
        **dict.fromkeys(op.unsupported, "unsupported"),
    }
    lines, found = list(statuses), {}
    for record in mdriver.batch(lines).records:
        found[line := lines[int(record["source"].removeprefix("stdin:")) - 1]] = record["status"]
        assert line not in op.unsupported or "mdriver lacks" in record["message"]
    assert found == statuses
