"""Help, parsing, and what bad input gets."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SMALL

from mdriver import __version__
from mdriver.base.errors import MdriverError
from mdriver.commands.lib.request import read_request

ORIGINAL_FLAGS = (
    "forw F,back b,batchsize n,in_channels c,in_h H,in_w W,in_d D,layout L,alpha A,beta B,iter i,verify V,time t,"
    "printconv P,mode m,save s,run r,wall w,activ_mode f,activ_alpha x,activ_beta y,tuning_policy &,inverse_variance I,"
    "ping_pong_buffers Q,gpubuffer_check ~,use_hip_graph J,activ_gamma z,logged_mode M"
)


def test_version_and_help(mdriver):
    assert mdriver("--version").assert_passed().out == f"mdriver (version: {__version__})\n"
    text = mdriver("--help").assert_passed().out
    assert all(word in text for word in ("bnormbfp16fp32", "batch", "info"))


@pytest.mark.parametrize("line", ["--help", "bnorm --help", "batch --help"])
def test_help_loads_nothing_heavy(mdriver, line):
    imports = mdriver.env(PYTHONPROFILEIMPORTTIME=1)(line).err
    assert re.search(r"\| +click$", imports, re.MULTILINE)
    assert not re.search(r"\| +(numpy|rich|hip|cuda|torch)$", imports, re.MULTILINE)


@pytest.mark.parametrize("flag", ["-h", "--help", "-?"])
def test_op_help_lists_every_flag_as_the_original_does(mdriver, flag):
    result = mdriver(f"bnorm -n 2 {flag}").assert_passed()
    assert result.lines[1:3] == ["MIOpen Driver Input Flags: ", ""]
    flags = sorted((flag.split() for flag in ORIGINAL_FLAGS.split(",")), key=lambda flag: flag[1])
    assert [line[:37] for line in result.lines[3 : 3 + len(flags)]] == [
        f"      --{a:<19}-{b}        " for a, b in flags
    ]
    assert "--backend" in result.out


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
        ("bnorm -c 0", ["-c", "at least 1"]),
        ("bnorm -H -4", ["-H", "at least 1"]),
        ("bnorm -D -1", ["-D", "at least 0"]),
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
        ("bnorm --layout NHCW", ["'NHCW'", "did you mean"]),
        ("bnorm --layout NDHWC", ["4-D", "did you mean NHWC?"]),
        ("bnorm -D 2 --layout NCHW", ["5-D", "did you mean NCDHW?"]),
        ("bnorm -F 3", ["-F", "from 0 to 2"]),
        ("bnorm -b 2", ["-b", "0 or 1"]),
        ("bnorm -m 2", ["-m"]),
        ("bnorm -f 11", ["-f"]),
        ("bnorm -J 2", ["-J"]),
        ("bnorm -~ 3", ["--gpubuffer_check"]),
        ("bnorm -& 6", ["--tuning_policy"]),
        ("bnorm -I 1", ["Inverse variance can only be used with forward inference"]),
        ("bnorm -Q 1", ["-Q 1 needs -F 1 -r 1"]),
        ("bnorm -Q 1 -r 1 -F 2", ["-Q 1 needs"]),
        ("bnorm -n 1", ["more than one value", "-m 1"]),
        ("bnorm -n 1 -H 1 -W 1 -m 1 -b 1 -s 1", ["more than one value"]),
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
        ("MIOPEN_DEBUG_DRIVER_PRNG_SEED", "x"),
        ("MDRIVER_CPU_WAVE", 16),
        ("MDRIVER_CPU_SHUFFLE", "on"),
    ],
)
def test_bad_environment(mdriver, variable, value):
    mdriver.env(**{variable: value})(SMALL).assert_refused(2, variable)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kthvalue", "kthvalue is a base argument of the original"),
        ("rnnfp16 -n 224 -t 1", "rnnfp16"),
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


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("", "-F 1 -b 1 -L nchw -A 3 -i 7 -t 1 -J 1 -~ 2 -& 1 --cold"),
        ("-F 2 -r 1", "-F 2 -r 1 -s 1"),
        ("-F 2", "-F 2 -I 1"),
        ("-f 3", "-f 3 -x 0.000000 -y 6 -z 1"),
        ("-f 8 -x 0.1", "-f 8 -x 0.100000 -y 2"),
    ],
)
def test_equal_problems_have_equal_commands(one, other):
    assert len({read_request(["bnorm", *flags.split()]).problems[0].command for flags in (one, other)}) == 1


values = st.sampled_from(["0", "1", "1", "2", "7", "10", "-1", "0.3", "1e-7", "16777217", "NHWC", "ndhwc", "", "x"])
pairs = st.tuples(st.sampled_from([f"-{flag[-1]}" for flag in ORIGINAL_FLAGS.split(",")]), values)


@settings(max_examples=400)
@given(st.lists(st.one_of(pairs, pairs, pairs, st.tuples(st.text(max_size=4))), max_size=5))
def test_any_words_give_a_message_or_a_problem_that_its_command_gives_again(groups):
    try:
        problems = read_request(["bnormfp16", *(word for group in groups for word in group)]).problems
    except MdriverError as error:
        assert error.status == "invalid" and str(error)
    else:
        assert read_request(problems[0].command.split()).problems == problems


def test_defaults_are_the_originals():
    defaults = "-F 0 -b 0 -n 32 -c 3 -H 32 -W 32 -D 0 -A 1 -B 0 -i 10 -V 1 -t 0 -P 1 -m 0 -s 0 -r 0 -w 0 -f 0 -x 1 -y 1"
    defaults += " -z 0 -& 0 -I 0 -Q 0 -~ 0 -J 0"
    for more in ([], ["-f", "6"]):
        assert read_request(["bnorm", *defaults.split(), *more]) == read_request(["bnorm", *more])
