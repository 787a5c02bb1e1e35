"""batch --driver, with a stand-in for MIOpenDriver."""

import signal
import sys

import pytest

from tests.support import ROOT, injections
from tests.support.driver import eventually
from tests.support.lines import LOGGED
from tests.support.result import read_records

CONV, BNORM = "conv -c 4 -H 8 -W 8 -k 8", "bnorm -c 3 -m 1"
RUN = "batch list.txt --driver ./MIOpenDriver --json r.jsonl"


@pytest.fixture
def driver(mdriver):
    source = (ROOT / "tests/support/miopendriver_standin.py").read_text()
    mdriver.write("MIOpenDriver", f"#!{sys.executable} -S\n{source}").chmod(0o755)
    return mdriver


def calls(driver):
    return (driver.folder / "calls.txt").read_text().splitlines()


def test_its_text_becomes_records(driver, tmp_path):
    expected = {
        f"{CONV} -n 2 -S 137": ["fwd passed 0.125", "bwd passed 0.25", "wrw passed 0.5"],
        f"{CONV} -n 91": ["fwd passed 0.125", "bwd failed 0.25", "wrw passed 0.5"],
        f"{CONV} -n 92": ["fwd passed 0.125", "bwd crashed None", "wrw crashed None"],
        f"{CONV} -n 93 -F 1 --timeout 0.5": ["fwd crashed None"],
        f"{CONV} -n 94 -F 6": ["bwd passed 0.25", "wrw unsupported None"],
        f"{CONV} -n 4 -F 1 -V 0 -G 1": ["fwd unverified 0.125"],
        f"{CONV} -n 4 -F 1 -i 2": ["fwd passed 0.125"],
        f"{CONV} -n 4 -F 1 -i 50": [],
        "lrn -n 92": ["fwd passed 0.125", "bwd crashed None"],
        f"{CONV} -n 95 -F 1": ["fwd invalid None"],
        f"{CONV} -n 96 -F 1": ["fwd crashed None"],
        f"{CONV} -n 5 -F 1 -w 2": ["fwd passed 0.125"],
        f"{CONV} -n 3 -F 2 -V 0": ["bwd unverified 0.25"],
        f"{BNORM} -n 2 -F 2": ["infer passed 0.125"],
        f"{BNORM} -n 2 -b 1": ["bwd passed 0.125"],
        f"{BNORM} -n 91": ["train failed 0.125"],
        "activ -n 91": ["fwd passed 0.125", "bwd failed 0.125"],
        "lrn -n 91 -t 1 -m '3; touch x'": ["fwd passed 0.125", "bwd failed 0.125"],
        "CAInfer -n 2": ["fwd unsupported None"],
        "lrn n 2": ["None invalid None"],
    }
    driver.write("list.txt", "\n".join(expected))
    result = driver.injecting(injections.lack_the_op, "lrn")(RUN)
    records = read_records(tmp_path / "r.jsonl")
    assert [f"{r['pass']} {r['status']} {r['time_ms']}" for r in records] == [x for xs in expected.values() for x in xs]
    first = records[0]
    assert (first["solver"], first["solver_id"], first["kernels"]) == ("ConvAsm1", 101, "MIOpen")
    assert (first["backend"], first["device"], first["versions"]["miopen"]) == ("miopendriver", "Stand-in GPU", "3.5.1")
    assert first["flops"] == 2 * 2 * 4 * 8 * 9 * 36 and calls(driver)[0] == f"0 {CONV} -n 2 -S 137 -t 1 -V 1"
    assert result.code == 1 and "list.txt:2: FAILED: Backward Convolution Data FAILED: 0.5 > 0.0082" in result.err
    assert "died of SIGABRT; its last line: Memory access fault" in result.err and "timed out after 0.5 s" in result.err
    assert "-m '3; touch x' -t 1 -V 1" in result.err and not (tmp_path / "x").exists()
    assert f"0 {CONV} -n 4 -F 1 -i 2 -t 1 -V 1 -i 50" in calls(driver)
    assert "kernels by MIOpen" in result.out and not driver.processes()


def test_ranking_and_compare_serve_it(driver):
    driver.write("list.txt", f"3\t{CONV} -n 2 -F 1\n1\t{CONV} -n 2 -F 4\n2\t{CONV} -n 2 -F 3\n")
    rows = [line.split() for line in driver(RUN).assert_passed().lines if line.startswith("conv -n")]
    assert [(row[-8], *row[-3:]) for row in rows] == [
        ("ConvAsm1", "5", "0.6250", "38.5%"),
        ("ConvAsm4", "1", "0.5000", "30.8%"),
        ("ConvAsm2", "2", "0.5000", "30.8%"),
    ]
    driver.env(STANDIN_MS=0.15)(f"{RUN} --json slow.jsonl --noise 1").assert_passed()
    assert [len(record["samples_ms"]) for record in read_records(driver.folder / "slow.jsonl")] == [6] * 3
    assert driver("compare r.jsonl r.jsonl").code == 0
    assert "FAILED: 3 slower" in driver("compare r.jsonl slow.jsonl").lines


def test_a_baseline_from_before_mdriver_had_the_op_still_matches(driver):
    driver.write("list.txt", "activ -m 1 -n 2")
    driver.injecting(injections.lack_the_op, "activ")(f"{RUN} --noise 1").assert_passed()
    assert {record["command"] for record in read_records(driver.folder / "r.jsonl")} == {"activ -m 1 -n 2"}
    driver(f"{RUN} --json new.jsonl --noise 1").assert_passed()
    assert driver("compare r.jsonl new.jsonl").code == 0


@pytest.mark.parametrize(("number", "devices"), [(signal.SIGINT, "0,1"), (signal.SIGKILL, "1")])
def test_nothing_outlives_a_kill_and_resume_finishes(driver, tmp_path, number, devices):
    driver.write("list.txt", f"groupnormfp64 -n 2\n{BNORM} -n 93\n")
    path = tmp_path / "r.jsonl"
    with driver.start(f"{RUN} --devices {devices}") as process:
        assert eventually(lambda: path.exists() and path.read_text().count("\n") == 2 and len(calls(driver)) == 2)
        process.send_signal(number)
        assert process.wait(60) == (130 if number == signal.SIGINT else -number)
    assert eventually(lambda: not driver.processes())
    assert {line[0] for line in calls(driver)} <= set(devices)
    path.write_text(before := path.read_text()[:-20])  # so that groupnormfp64 has one pass of two
    well = driver.env(STANDIN_WELL=1)
    changed = {"STANDIN_GPU": "Other"} if number == signal.SIGINT else {"STANDIN_VERSION": "4.0.0"}
    refused = well.env(**changed)(f"{RUN} --resume")
    assert refused.code == 2 and "is from another" in refused.err and path.read_text() == before
    assert well(f"{RUN} --resume").code == 0
    assert [(record["op"], record["pass"]) for record in read_records(path)] == [
        ("groupnorm", "fwd"),
        ("groupnorm", "bwd"),
        ("bnorm", "train"),
    ]


def test_it_gets_no_spelling_that_it_would_misread(driver):
    driver.write("list.txt", "ropefp16 -input 2x8x4x16 -F 1\ncat -1 4x8")
    assert driver(RUN).code == 0
    assert calls(driver) == ["0 ropefp16 -X 2x8x4x16 -F 1 -t 1 -V 1", "0 cat -1 4x8 --input2  -t 1 -V 1"]


def test_what_a_log_says_of_miopens_solvers_reaches_it(driver):
    conv = f"{CONV} -n 2 -y 3 -x 3 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -F 1"
    only = "MIOPEN_DEBUG_FIND_ONLY_SOLVER"
    log = [f"{LOGGED} {conv} -S 110", *(f"{only}={name} MIOPEN_USER_DB_PATH=x MIOpenDriver {conv}" for name in "AB")]
    driver.write("list.txt", driver("extract -", stdin="\n".join(log)).out)
    assert driver(RUN).code == 0 and calls(driver)[0].endswith("-S 110 -t 1 -V 1")
    seed = "MIOPEN_DEBUG_DRIVER_PRNG_SEED=12345678"
    assert (driver.folder / "variables.txt").read_text().splitlines() == [
        seed,
        *(f"MIOPEN_DEBUG_DISABLE_FIND_DB=1 {seed} {only}={name}" for name in "AB"),
    ]
    assert [record["environment"] for record in read_records(driver.folder / "r.jsonl")] == [
        {},
        {only: "A"},
        {only: "B"},
    ]
    ours = driver("batch list.txt --shard 1/3 --json -").records[0]
    assert (ours["status"], ours["repairs"]) == ("passed", ["-S 110 names a solver of MIOpen; dropped it"])


def test_resume_runs_again_what_was_killed_and_refuses_another_build(driver):
    driver.write("list.txt", f"{BNORM} -n 97\n{CONV} -n 92 -F 2")
    assert driver(RUN).code == driver.env(STANDIN_WELL=1)(f"{RUN} --resume").code == 4
    statuses = [(record["op"], record["status"]) for record in read_records(driver.folder / "r.jsonl")]
    assert statuses == [("conv", "crashed"), ("bnorm", "passed")] and len(calls(driver)) == 3
    driver.env(MIOPEN_DEBUG_CONV_DIRECT=0)(f"{RUN} --resume").assert_refused(2, "other options or variables")
    with (driver.folder / "MIOpenDriver").open("a") as program:
        program.write("# rebuilt")
    driver(f"{RUN} --resume").assert_refused(2, "another build")


def test_only_the_end_of_a_flood_is_shown(mdriver):
    mdriver.write("flood", "#!/bin/sh\nseq 500\n").chmod(0o755)
    result = mdriver.setting("mdriver.batch.driver.process._MOST_LINES", 10)(f"{CONV} -F 1 --driver ./flood")
    assert result.code == 4 and [line for line in result.lines if line.isdigit()] == list(map(str, range(492, 501)))


def test_mistakes(driver):
    driver.write("list.txt", BNORM)
    (driver.folder / "x.bin").write_bytes(b"\x93NUMPY".ljust(9999))
    driver(f"{CONV} -n 1 -d x.bin --driver ./MIOpenDriver").assert_refused(2, "reads only raw elements")
    driver(f"{CONV} -n 1 -d absent --driver ./MIOpenDriver").assert_refused(2, "cannot read absent")
    driver("batch list.txt --driver MIOpenDriver").assert_refused(2, "did you mean ./MIOpenDriver")
    driver(f"{RUN} --cold").assert_refused(2, "--cold", "--driver")
    driver(f"{RUN} --json MIOpenDriver --force").assert_refused(2, "is an input")
