"""A log may say what to compute, but not what to load or where to write."""

import pytest

from mdriver.commands.lib.options import OPTIONS
from tests.logs.lines import CONV, extract
from tests.support.lines import LOGGED

LACKING = "reduceint8 -A 1 -B 0 -C 1 -D 3,4 -I 0 -N 0 -O 0 -R 0"


def test_a_log_cannot_load_code_or_write_files(mdriver, tmp_path):
    mdriver.write("evil.py", "open('ran', 'w')")
    flags = ["--solver evil.py", "--solver=evil.py", "-o 1", "-C cache", "--dump_output=1", "--clang x", "--json x"]
    mdriver.write("a.log", "\n".join(f"{head} {CONV} {flag}" for head in (LOGGED, "MIOpenDriver") for flag in flags))
    mdriver.write("counted.txt", f"2\t{CONV} --solver evil.py -i 2\n1\tpool -l dumps\n1\treduce -output 1")
    mdriver.write("output.txt", f"MIOpenDriver {CONV} -o 1 -i 3\nPRNG seed: 1")
    before = set(tmp_path.iterdir())
    records = mdriver("batch a.log counted.txt output.txt --json -").records
    assert len(records) >= len(flags) + 4 and {record["status"] for record in records} == {"invalid"}
    assert sum("never taken from a log" in record["message"] for record in records) == len(flags) + 4
    assert set(tmp_path.iterdir()) == before and mdriver("extract a.log").out == ""


@pytest.mark.parametrize("head", [f"{LOGGED} ", "A=1 ./MIOpenDriver ", "3\t"], ids=["log", "script", "counted"])
@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        (f"{CONV} --new_flag 1", "invalid", "unknown flag --new_flag"),
        (f"{CONV} --new_flag=1", "invalid", "--new_flag"),
        (f"{LACKING} --new_flag 1", "unsupported", "does not know its --new_flag"),
        (f"{LACKING} -o 1", "invalid", "-o may load code or write files"),
    ],
)
def test_an_unknown_flag_is_refused_and_not_passed_on(mdriver, head, line, status, cause):
    lines = [f"{head}{CONV}", f"{head}{line}", f"{head}{LACKING}"]
    result = extract(mdriver, *lines)
    assert [text.split("\t")[1] for text in result.lines] == [CONV, LACKING]
    assert f"stdin:2: {status}: " in result.err and cause in result.err
    (record,) = mdriver.batch(lines[1:2]).records
    assert record["status"] == status and cause in record["message"]


def test_only_options_that_declare_themselves_harmless_come_from_a_log(mdriver):
    given = {option.opts[0]: f"{option.opts[0]}{' 1' * (not option.is_flag)}" for option in OPTIONS}
    result = extract(mdriver, *(f"3\t{CONV} {words}" for words in given.values()))
    refused = {name for name, words in given.items() if f"3\t{CONV} {words}" not in result.lines}
    assert refused == {"--driver", "--json", "--dump", "--force", "--clang", "--kernel-dir", "--peer-search", "--vary"}
    assert result.err.count("never taken from a log") == len(refused)


def test_a_command_file_is_the_users_own(mdriver):
    lines = [f"{CONV} -o 1", f"{LACKING} --new_flag 1"]
    assert extract(mdriver, *lines).assert_passed().lines == [f"1\t{line}" for line in lines]
