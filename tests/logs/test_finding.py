"""Finding commands in logs, scripts and lists."""

import gzip
import re

import pytest

from tests.logs.lines import BNORM, CONV, extract, found
from tests.support import SHARED, SMALL
from tests.support.lines import LOGGED

CASES = SHARED / "cases"


@pytest.mark.outside_data
@pytest.mark.skipif(not CASES.exists(), reason="the composed log is not part of the project")
def test_a_log_with_every_known_form(mdriver):
    expected = [line for line in (CASES / "mixed.expected.txt").read_text().splitlines() if not line.startswith("#")]
    result = mdriver(f"extract {CASES / 'mixed.log'}")
    # Its three backward bnorm lines are a logged call, a traced one with a setting, and the echo of that.
    old = "bnorm -n 3 -c 7 -H 6 -W 6 -m 1 --forw 0 -b 1 -r 1"
    calls = [line.replace(f"3\t{old}", f"1\t{BNORM}") for line in expected]
    assert (result.code, result.lines) == (0, [*calls, f"1\tMIOPEN_FIND_MODE=1 {old}"])
    assert mdriver(f"extract {CASES / 'mixed.expected.txt'}").assert_passed().lines == expected


def test_what_counts_as_a_call(mdriver):
    result = extract(
        mdriver,
        CONV,  # bare, in a file that turns out to be a log
        f"{LOGGED.replace('Cmd', 'CmdFind')} {BNORM}",
        f"4711 {LOGGED} {CONV}",
        f"node1 4711 MIOpen(HIP)   0.052 (2026-01-31T12:00:00.123Z): Command [LogCmd] MIOpenDriver.exe {CONV}",
        f" 33%|###  | 1/3\r{LOGGED} {CONV}{LOGGED} {CONV}",
        f'{{"log":"{LOGGED} {CONV}\\n","stream":"stderr"}}',
        f"#12 3.456 {LOGGED} {CONV}",
        f"########{LOGGED} {CONV}",
        f"[default0]:MIOpenDriver {CONV}",
        "MIOpenDriver.dir/main.o built; then MIOpenDriver conv was slow",
        f"# {LOGGED} {CONV}",
        f"+ A=1 /opt/rocm/bin/MIOpenDriver {CONV}",
        f"    30 ./bin/MIOpenDriver {CONV}",
        f"  reproduce: mdriver {CONV}",
        "MIOpen(HIP): MIOpenDriver Info2 [GPUMem] conv -n 2",
    )
    assert result.assert_passed().lines == [f"0\t{BNORM}", f"39\t{CONV}"]


def test_a_shell_script(mdriver):
    result = extract(
        mdriver,
        "#!/bin/bash",
        "set -e; cd $HOME",
        f"A=1 \"$ROCM/bin/MIOpenDriver\" {SMALL} > out.txt 2>&1; MIOpenDriver {SMALL} 2>&1 | grep 'a;b' && rm x",
        f'echo "running MIOpenDriver {SMALL}"  # MIOpenDriver {SMALL}',
        f"out=$(srun ./MIOpenDriver {SMALL}) && bash -c 'MIOpenDriver {SMALL}' &",
        "cat -n out.txt",
        "MIOpenDriver conv -& 1 -$ 0 -# 1 \\",
        "  -d 'a;$b' -F 2>log",
        "for n in 1 2; do MIOpenDriver bnorm -n $n; done",
        "MIOpenDriver bnorm -n $(nproc; true)",
        "$DRIVER bnorm -n 2",
        "MIOpenDriver bnrom -n 2",
        "time ./MIOpenDriver $op -n 2",
        f"MIOpenDriver conv$TYPE; MIOpenDriver {SMALL}",
        "timeout 60 ${DRIVER} bnorm -n 3",
        f"$(which MIOpenDriver) {SMALL}",
        f'if true; then echo "MIOpenDriver {SMALL}"; fi; mdriver batch --help',
    )
    assert result.lines == [f"6\t{SMALL}", "1\tconv -& 1 -$ 0 -# 1 -d 'a;$b' -F 2"]
    assert result.code == 2 and re.findall(r"stdin:(\d+): invalid", result.err) == [str(n) for n in range(9, 16)]


def test_bad_lines_and_files_cost_only_themselves(mdriver, tmp_path):
    text = f"{LOGGED} {CONV}\n{LOGGED} conv -n 2 -c 4\n{LOGGED} ??? -n 1\n" + "".join(f"{n}\n" for n in range(50_000))
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode())[:-3000])
    mdriver.write("rank1.log", "conv layer 3 took long\nall done\n")
    result = mdriver("extract a.gz rank1.log")
    assert (result.code, result.lines) == (2, [f"1\t{CONV}"])
    for told in (
        "a.gz:2: invalid: this logged line was cut off",
        "a.gz:3: unsupported",
        "cut-off gzip",
        "rank1.log holds no",
    ):
        assert told in result.err
    mdriver("extract rank1.log").assert_refused(2, "rank1.log holds no command", "MIOPEN_ENABLE_LOGGING_CMD=1")


def test_a_typing_error_in_a_list_is_no_comment(mdriver):
    result = extract(mdriver, SMALL, "bnrom -n 4", "garbage", "-c 3")
    assert (result.code, result.lines) == (2, [f"1\t{SMALL}"])
    assert "stdin:2: invalid: unknown base argument 'bnrom'; did you mean bnorm?" in result.err
    assert re.findall(r"stdin:(\d): invalid", result.err) == ["2", "3", "4"]


def test_nor_in_a_list_that_names_the_program(tmp_path):
    text = f"mdriver {SMALL}\n  -F 2\nmdriver batchnorm -n 3\nmdriver 'conv' -\\# 3\nmdriver conv -C folder\n"
    assert [(text, fault) for _, text, fault in found(tmp_path / "list", f"#!/bin/sh\n{text}".encode())] == [
        (f"{SMALL} -F 2", None),
        ("batchnorm -n 3", "invalid"),
        ("'conv' -\\# 3", None),
        ("conv -C folder", None),
    ]


def test_bare_lines_among_much_other_text(tmp_path):
    text = "reduce - rank 3 done\nmake -j 4\n" * 200 + f"  7 {SMALL}\n"
    assert found(tmp_path / "notes", text.encode()) == [(7, SMALL, None)]


@pytest.mark.outside_data
@pytest.mark.skipif(not CASES.exists(), reason="the composed log is not part of the project")
@pytest.mark.thorough
def test_a_log_of_every_form_replays(mdriver):
    result = mdriver(f"batch {SHARED}/cases/mixed.log --json - -- -i 1")
    others = [
        (record["command"].split()[0], record["status"]) for record in result.records if record["status"] != "passed"
    ]
    assert (result.code, others, len(result.records)) == (0, [], 18)
