"""Each op's logged lines replay, and cannot make it write files."""

from mdriver.core.flags import Purpose
from tests.conformance.each import every_op
from tests.support.cases import cases_of
from tests.support.lines import LOGGED
from tests.support.result import assert_each_matches


@every_op
def test_its_logged_lines_replay(mdriver, op):
    logged = cases_of(op).logged
    result = mdriver.batch([f"{LOGGED} {line}" for line in logged], "-- -i 1")
    assert result.code == 0, result.err
    assert_each_matches([record["command"] for record in result.records], list(logged.values()))
    assert {record["status"] for record in result.records} == {"passed"}


@every_op
def test_a_logged_line_that_is_cut_off_is_invalid(mdriver, op):
    """Between a flag and its value, or where the op has flags that are always logged, after the first."""
    wholes = [line.split() for line in cases_of(op).logged if line.split()[0] in op.base_args]
    ends = (1, 3) if op.log_form.usual_flags else (1,)
    cuts = {" ".join(words[:end]) for words in wholes for end in (*ends, *range(2, len(words), 2))}
    result = mdriver("extract -", stdin="\n".join(f"{LOGGED} {cut}" for cut in cuts))
    cut_off = result.err.count("invalid: this logged line was cut off")
    assert (result.code, result.out, cut_off) == (2, "", len(cuts))


@every_op
def test_a_log_gives_no_flag_that_writes_or_is_unknown(mdriver, tmp_path, op):
    writing = [name for flag in op.flags if flag.purpose is Purpose.OUTPUT_FILE for name in flag.spellings]
    lines = [f"{LOGGED} {next(iter(cases_of(op).logged))} {name} 1" for name in (*writing, "--no_such_flag")]
    records = mdriver.batch(lines).records
    assert [record["status"] for record in records] == ["invalid"] * len(lines)
    assert all("never taken from a log" in record["message"] for record in records) and not list(tmp_path.iterdir())
