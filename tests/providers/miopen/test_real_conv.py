"""How the real MIOpen comes to its solver, and what that leaves on the disk."""

import json
import re

import pytest

from tests.support.cluster import local_cluster
from tests.support.result import MS

pytestmark = pytest.mark.miopen

CONV = "conv -n 2 -c 8 -H 9 -W 9 -k 8"
QUICK = f"{CONV} -F 1 -V 0 -i 1"
NAIVE, GEMM = "ConvDirectNaiveConvFwd", "GemmFwdRest"


@pytest.fixture
def library(miopen, tmp_path):
    """A variable gives the test a copy of the databases to itself."""
    return miopen.env(MDRIVER_SOLVER="miopen", MIOPEN_TEST=tmp_path)


def choices(text):
    text = re.sub(r"(?<=time: )[\d.]+", lambda time: f"{float(time[0]):g}", text)  # ours are fixed-point
    return [line for line in text.splitlines() if re.match(r"- id|Warning|MIOpen \w+.* Solution|.* available", line)]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.glob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("flags", "variables"),
    [
        ("-S 0", {}),
        ("-F 1 -S 85", {}),
        (f"-F 1 -S {GEMM}", {}),
        ("-F 1 -S 85", {"MIOPEN_DEBUG_CONV_DIRECT": 0}),
        ("", {"MIOPEN_DEBUG_CONV_GEMM": 0}),
        ("-F 1", {"MIOPEN_DEBUG_FIND_ONLY_SOLVER": GEMM}),
        ("", {"MIOPEN_FIND_MODE": "FAST"}),
    ],
)
def test_the_choice_and_its_lines_are_the_originals(library, original_driver, flags, variables):
    line = f"{CONV} {flags} -t 1 -V 0 -i 1"
    theirs = choices(original_driver(line, **variables).stdout)
    assert theirs and choices(library.env(**variables)(line).out) == theirs


def test_too_little_workspace_is_named_as_the_cause(library):
    """The naive kernel is far the slower on the simulated device too, with so many outputs."""
    line = "conv -n 1 -c 16 -H 40 -W 40 -k 64 -F 1 -t 1 -i 3 --probes none --solver miopen:all"
    cause = f"it had too little workspace for {GEMM}, which needs 831744 bytes and was given 0"
    result = library.env(MIOPEN_DRIVER_CONV_WORKSPACE_SIZE_ADJUST=1)(line)
    assert result.code == 0
    result.assert_lines(
        f"Note: Find chose a naive kernel, {NAIVE}: {cause}.",
        f"MIOpen Forward Conv. Algorithm: 1, Solution: 85/{NAIVE}",
        f"Library: MIOpen itself counts {MS} ms.*",
        f"MIOpen Forward Conv. Algorithm: 0, Solution: 91/{GEMM}",
        rf"  \d\. 85/{NAIVE} +{MS} ms  passed; workspace 0; no allowance needed; Find's choice.*",
    ).assert_lines(rf"  \d\. 91/{GEMM} +{MS} ms  passed; workspace 831744; no allowance needed")


def test_a_choice_that_the_library_does_not_name_runs_by_its_algorithm(library):
    unnamed = library.env(MIOPEN_DRIVER_CONV_WORKSPACE_SIZE_ADJUST=1, MIOPEN_FIND_MODE="NORMAL")
    record = unnamed.record(f"{CONV} -F 1 --probes none")
    assert (record["status"], record["solver"], record["algorithm"]) == ("passed", "UNKNOWN", 1)


def test_the_users_databases_are_read_and_not_written(library, original_driver, tmp_path):
    users = tmp_path / "miopen-db"
    original_driver(QUICK, MIOPEN_USER_DB_PATH=users, MIOPEN_DEBUG_CONV_GEMM=0)
    before = contents(users)
    known, new = library.batch([QUICK, f"{QUICK} -n 3"]).records
    assert [one["name"] for one in known["solutions"]] == [NAIVE] and len(new["solutions"]) == 2
    assert before and contents(users) == before

    original_driver(f"{QUICK} -n 3", MIOPEN_USER_DB_PATH=users, MIOPEN_DEBUG_CONV_DIRECT=0)
    assert [one["name"] for one in library.record(f"{QUICK} -n 3")["solutions"]] == [GEMM]


def test_find_is_not_repeated_but_a_variable_leaves_no_trace(library):
    def find_measures(driver):
        return "EvaluateInvokers" in driver.env(MIOPEN_LOG_LEVEL=5)(QUICK).err

    assert find_measures(library.env(MIOPEN_DEBUG_CONV_GEMM=0))
    assert find_measures(library) and not find_measures(library)


@pytest.mark.parametrize("tuning", ["-s 1", "--tuning_policy 4"])
def test_tuning_writes_the_users_databases_for_its_line_only(library, tmp_path, tuning):
    result = library.batch([f"{QUICK} -n 3", f"{QUICK} -n 5 {tuning}", f"{QUICK} -n 7"])
    written = b"".join(contents(tmp_path / "miopen-db").values())
    assert result.code == 0 and re.findall(rb"7-7-(\d)-0x0", written) == [b"5"]


def test_a_log_cannot_ask_for_that(library, tmp_path):
    lines = ["a line of somebody's report", f"MIOPEN_FIND_ENFORCE=4 ./bin/MIOpenDriver {QUICK} -s 1"]
    (record,) = library.batch(lines).records
    assert "a log cannot make MIOpen tune" in record["notes"][0] and not contents(tmp_path / "miopen-db")
    assert library.batch(lines, "-- -s 0").code == library.batch(lines, "-- --tuning_policy 1").code == 0
    assert not contents(tmp_path / "miopen-db")
    assert library.batch(lines, "--peer-search").code == 0 and contents(tmp_path / "miopen-db")


def test_a_run_in_the_callers_process_leaves_its_variables_alone(library, tmp_path):
    code = f"""
        import mdriver
        for flags in ("--in-process", "--in-process -s 1", "-s 1"):
            print(mdriver.run(f"{QUICK} {{flags}}")[0]["status"])
    """
    assert library.fresh.python(code).lines == ["unverified", "unsupported", "unverified"]
    assert contents(tmp_path / "miopen-db")


def test_as_a_baseline(miopen):
    record = miopen.record(f"{QUICK} -S direct --against miopen:91")
    assert (record["kernels"], record["peer"], record["peer_implementation"]) == ("mdriver", "MIOpen", GEMM)
    assert record["peer_ms"] > 0 and record["peer_timing"] == record["timing"]
    assert record["notes"] == [f"Note: the peer runs {GEMM}."]
    miopen(f"{QUICK} -I NHWC -S direct --against miopen").assert_passed().assert_lines("Note: no peer .*No suitable.*")
    lacking = miopen("activbfp16 -n 1 -c 1 -F 1 -V 0 --against miopen").assert_passed()
    lacking.assert_lines("Note: no peer is timed, as miopenActivationForward returned miopenStatusNotImplemented.*")


def test_a_logged_solver_is_kept(library):
    logged = (
        f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver {CONV} -y 3 -x 3 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1"
    )
    lines = [f"{logged} -m conv -g 1 -F 1 -t 1 -S 85"]
    (record,) = library.batch(lines, "-- -V 0").records
    assert (record["solver"], record["repairs"]) == (NAIVE, [])
    assert {one["solver"] for one in library.batch(lines, "--solver miopen:all -- -V 0").records} == {NAIVE, GEMM}


def test_graphs_the_warm_up_and_python(library):
    code = f"import json, mdriver; print(json.dumps(mdriver.run('{CONV} -F 1 -t 1 -w 2 -J 1 -S 91 --probes none')))"
    (record,) = json.loads(library.python(code).out)
    assert (record["status"], record["solver"], record["timing"]["graph"]) == ("passed", GEMM, True)
    assert record["host"]["warm_up_ms"] > 0


def test_resuming_runs_only_the_solvers_that_are_left(library, tmp_path):
    library.write("list.txt", QUICK)
    batch, path = "batch list.txt --solver miopen:all --json r.jsonl", tmp_path / "r.jsonl"
    table = library(batch).assert_lines("command .* Find +workspace *")
    assert table.out.count(" chosen ") == 1 and " 14112" in table.out
    path.write_text(first := path.read_text().splitlines(keepends=True)[0])
    assert library(f"{batch} --resume").code == 0 and path.read_text().startswith(first)
    records = list(map(json.loads, path.read_text().splitlines()))
    assert sorted(one["solver"] for one in records) == [NAIVE, GEMM]
    assert [one["chosen_by_find"] for one in records] == [True, False]


def test_on_a_cluster(library):
    with local_cluster(library.env(MDRIVER_SOLVER=None), count=1) as (address, _):
        (record,) = library.fresh.batch([QUICK], f"--scheduler {address}").records
    assert (record["kernels"], record["versions"]["miopen"]) == ("MIOpen", "3.4.0") and record["node"]


def test_info_shows_the_library(miopen, miopen_folder):
    miopen("info").assert_lines(f"miopen: MIOpen 3.4.0, {re.escape(str(miopen_folder))}/.*libMIOpen.so.1.*")
