"""Help, parsing, and what bad input gets, whatever the op."""

import re

import pytest

from mdriver import __version__
from tests.support import SMALL
from tests.support.cases import OPS


def test_version_and_help(mdriver):
    assert mdriver("--version").assert_passed().out == f"mdriver (version: {__version__})\n"
    text = mdriver("--help").assert_passed().out
    assert all(word in text for word in ("bnormbfp16fp32", "batch", "info"))


@pytest.mark.parametrize("line", ["--help", "bnorm --help", "batch --help"])
def test_help_loads_nothing_heavy(mdriver, line):
    imports = mdriver.fresh.env(PYTHONPROFILEIMPORTTIME=1)(line).err
    assert re.search(r"\| +click$", imports, re.MULTILINE)
    assert not re.search(r"\| +(numpy|rich|hip|cuda|torch)$", imports, re.MULTILINE)


@pytest.mark.parametrize(
    ("line", "causes"),
    [
        ("", ["base argument is missing"]),
        ("bnrom", ["'bnrom'", "did you mean bnorm?"]),
        ("BNORM", ["did you mean bnorm?"]),
        ("bacth x", ["did you mean batch?"]),
        ("-n 3", ["-n", "after its base argument"]),
        ("bnorm -n abc", ["-n (--batchsize)", "whole number", "'abc'"]),
        ("bnorm -n 3x", ["'3x'"]),
        ("bnorm -n 3.9", ["'3.9'"]),
        ("bnorm -n 1_0", ["'1_0'"]),
        ("bnorm -n ''", ["whole number"]),
        (f"bnorm -n {'9' * 5000}", ["19 digits"]),
        ("bnorm -i 0", ["-i"]),
        ("bnorm -x nan", ["-x", "a number"]),
        ("bnorm -x 1e39", ["range of fp32"]),
        ("bnorm -F 1 w 1", ["stray token 'w'", "did you mean -w?"]),
        ("bnorm \N{EN DASH}n 2", ["stray token", "did you mean -n?"]),
        ("bnorm -n", ["-n (--batchsize) needs a value"]),
        ("bnorm --batchsize", ["needs a value"]),
        ("bnorm -n -c 3", ["needs a value, but -c follows"]),
        ("bnorm -n32", ["did you mean -n 32?"]),
        ("bnorm -k 1", ["unknown flag -k"]),
        ("bnorm -N 1", ["did you mean -n?"]),
        ("bnorm --batchsiz 2", ["did you mean --batchsize?"]),
        ("bnorm --bakend cpu", ["did you mean --backend?"]),
        ("bnorm -J 2", ["-J"]),
        ("bnorm -~ 3", ["--gpubuffer_check"]),
        ("bnorm -& 6", ["--tuning_policy"]),
        ("bnorm --backend opencl", ["--backend", "'opencl'"]),
        ("bnorm --seed", ["--seed"]),
        ("bnorm --seed -1", ["--seed"]),
        ("bnorm --threads 0", ["--threads"]),
        ("bnorm --rms-limit nan", ["--rms-limit"]),
        ("bnorm --json --cold", ["--json", "needs a path"]),
        ("bnorm --solver taem", ["did you mean team?"]),
        ("bnorm --json missing/r.jsonl", ["missing/r.jsonl", "No such file"]),
        ("bnorm --json .", ["Is a directory"]),
        ("bnorm --dump /dev/null/d", ["--dump", "/dev/null/d"]),
        ("batch", ["FILE"]),
        ("batch absent.txt", ["absent.txt", "No such file"]),
        ("batch absent.txt -i 3", ["-i", "after --"]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_bad_usage(mdriver, line, causes):
    result = mdriver(line).assert_refused(2, *causes)
    assert "Verifies" not in result.out


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("MDRIVER_BACKEND", "gpu"),
        ("MDRIVER_CPU_WAVE", 16),
        ("MDRIVER_CPU_SHUFFLE", "on"),
    ],
)
def test_bad_environment(mdriver, variable, value):
    mdriver.env(**{variable: value})(SMALL).assert_refused(2, variable)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reduceint8", "reduceint8 is a base argument of the original"),
        ("groupnormfp64 -N 224 -t 1", "groupnormfp64"),
        ("bnorm --solver stream", "does not apply"),
    ],
)
def test_valid_but_not_supported(mdriver, line, cause):
    result = mdriver(line).assert_refused(3, cause)
    assert result.lines[0] == f"MIOpenDriver {line}"


@pytest.mark.parametrize(("line", "cause"), [("bnorm -n 0", "at least 1"), ("bnrom", "unknown base argument")])
def test_a_refusal_is_a_record_too(mdriver, line, cause):
    record = mdriver.record(line, code=2)
    assert record["status"] == "invalid" and cause in record["message"]


@pytest.mark.gpu
@pytest.mark.parametrize("length", [10**4, 10**18])
def test_too_large_for_memory(mdriver, length):
    result = mdriver(f"bnorm -n {length} -c {length} -H {length} -W 8 -m 1").assert_refused(4, "not enough")
    assert re.search(r"[\d.]+ TiB needed, [\d.]+ [MGT]iB free", result.err)
    assert result.lines[-1] == "AllocateBuffersAndCopy() FAILED, rc = 4"


def test_last_flag_wins_and_negative_values_are_values(mdriver):
    record = mdriver.record("bnorm -n 9 -m 0 -M 1 -V 1 -f 10 -x -0.5 -y .1 --batchsize=2 -V 0 -i 2 --seed 1 --seed 2")
    assert record["command"] == "bnorm -n 2 -c 3 -H 32 -W 32 -m 1 --layout NCHW -F 1 -f 10 -x -0.5 -y 0.1"
    assert (record["status"], record["seed"], len(record["samples_ms"])) == ("unverified", 2, 2)


def test_help_lists_the_ops_alphabetically(mdriver):
    words = mdriver("--help").out.replace(",", " ").split()
    places = [words.index(name, words.index("flags):")) for name in sorted((op.name for op in OPS), key=str.lower)]
    assert places == sorted(places)
