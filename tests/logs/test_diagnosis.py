"""What a log says between its commands. The lines have the forms and the order of MIOpen's in ROCm 6.4."""

import json
import re

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from mdriver.harness.record import Diagnosis
from mdriver.logs import read_commands
from tests.logs.lines import CONV
from tests.support.lines import LOGGED

FAULT = "Memory access fault by GPU node-2 (Agent handle: 0x55d0) on address 0x7f00. Reason: Unknown."
ILLEGAL = "HIP error: an illegal memory access was encountered"
WARNING = "MIOpen(HIP): Warning [FindSolutionImpl] odd"


def conv(n):
    return CONV.replace("-n 2", f"-n {n}")


def call(n, flags=""):
    return f"{LOGGED} {conv(n)} {flags}".strip()


def search(n):
    return call(n).replace("LogCmd", "LogCmdFind")


def chosen(name):
    return f"MIOpen(HIP): Info [FillFindReturnParameters] FW Chosen Algorithm: {name} , 0, 0.05"


def immediate(name):
    return f"MIOpen(HIP): Info [ConvolutionForwardImmediate] solver_id = {name}, workspace = 0"


def short(size, where="EvaluateInvokers"):
    need = f"workspace required: {size}, provided ptr: 0 size: 0"
    return f"MIOpen(HIP): Warning [IsEnoughWorkspace] [{where}] Solver <GemmFwdRest>, {need}"


def needs(size):
    return f"[IsEnoughWorkspace] GemmFwdRest needs {size} bytes of workspace, and was given 0"


def diagnosed(folder, lines):
    """By each command's -n; and the notes."""
    (path := folder / "log").write_text("\n".join(lines))
    found = read_commands([path], (notes := []).append, for_miopen=True, diagnose=True)
    return {int(line.text.split()[2]): line.diagnosis for line in found if line.diagnosis}, "\n".join(notes)


def test_a_batch_shows_it_and_keeps_it(mdriver):
    log = [search(1), short(64, "GetSolutionsFallback WTI"), short(64), chosen("ConvBinWinogradRxS<2-3>"), call(1)]
    log += [call(1, "-S 85"), call(1, "-S 0"), immediate("GemmFwdRest"), f"{LOGGED} unheard -n 1", f"{FAULT} \a\u202e"]
    mdriver.write("log", "\n".join(log))
    result = mdriver(run := "batch log --allow-unsupported --json r.jsonl --top 1 -- -V 0 -i 1")
    assert result.code == 0
    records = [json.loads(line) for line in (mdriver.folder / "r.jsonl").read_text().splitlines()]
    solvers = [solver for record in records for solver in record["diagnosis"]["solvers"]]
    assert solvers == ["ConvBinWinogradRxS<2-3>", "ConvDirectNaiveConvFwd", "GemmFwdRest"]
    assert records[0]["diagnosis"]["warnings"] == [needs(64)]
    assert f"log:9: unheard -n 1\n  last command before a GPU fault: {FAULT} \\x07\\u202e\n" in result.out
    assert "solver in log" in result.out and "Kernels run asynchronously" in result.out

    mdriver.write("log", "\n".join([*log, search(1), short(128)]))
    resumed = mdriver(run.replace("--top 1", "--resume")).out
    assert re.findall("  warning: (.*)", resumed) == [needs(64), needs(128)] and FAULT in resumed


@pytest.mark.parametrize(
    ("options", "kept"), [("--solver miopen", True), ("-- --solver miopen:all", True), ("--solver all", False)]
)
def test_a_logged_solver_id_is_kept_for_miopen(mdriver, options, kept):
    result = mdriver(f"batch - --op pool {options}", stdin=call(1, "-S 85"))  # which runs nothing
    assert "passes --op" in result.err and ("-S 85 names a solver of MIOpen; dropped it" not in result.err) == kept


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([search(1), WARNING, call(1), WARNING, search(2), call(2)], {1: ["[FindSolutionImpl] odd"]}),
        ([search(1), chosen("A"), WARNING, call(1)], {}),
        ([search(1), WARNING, search(2)], {}),
        ([search(1), "MIOpen(HIP): Warning [Prefetch] File is unreadable", call(1)], {}),
        ([call(1), "MIOpen Error: conv.cpp:9: Invalid filter channel number", call(2)], {}),
        ([call(1), "MIOpen Error: gemm.cpp:9: Not enough workspace"], {1: ["MIOpen Error: Not enough workspace"]}),
        (
            [f"77 {search(1)}", "MIOpen Error: a.cpp:9: No suitable algorithm", f"77 {search(2)}", f"77 {short(2)}"],
            {1: ["MIOpen Error: No suitable algorithm"], 2: [needs(2)]},
        ),
        ([search(1), *map(short, range(20))], {1: list(map(needs, range(8)))}),
        ([search(1), WARNING + "d" * 5000, call(1)], {1: ["[FindSolutionImpl] odd".ljust(297, "d") + "..."]}),
        ([json.dumps({"log": f"{line}\n", "at": 1}) for line in (search(1), short(1))], {1: [needs(1)]}),
        ([search(1), *["loss 0.1" * 50] * 400, short(1), call(1)], {1: [needs(1)]}),
    ],
)
def test_a_warning_goes_only_to_its_own_problem(tmp_path, lines, expected):
    assert {n: one.warnings for n, one in diagnosed(tmp_path, lines)[0].items() if one.warnings} == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([call(1), call(2), call(1), FAULT, call(3)], [1]),
        ([FAULT, call(1), f"# {FAULT}", 'it said "Memory access fault by GPU node-1"'], []),
        ([call(1), "HW Exception by GPU node-1 (Agent handle: 0x5) reason :GPU Hang"], [1]),
        ([call(1), ":0:rocdevice.cpp :29: Queue 0x7f aborting with error : HSA_STATUS_ERROR_EXCEPTION: code: 1"], [1]),
        ([call(1), f"[rank0]: RuntimeError: {ILLEGAL}", call(2), f"what(): {ILLEGAL}"], [1]),
        ([f"[default0]:{call(1)}", f"[default1]:{call(2)}", f"[default0]:{FAULT}"], [1]),
        ([f"[default0]:{call(1)}", f"[default1]:{call(1)}", FAULT], [1]),
        ([f"[default0]:{call(1)}", f"[default1]:{FAULT}"], []),
        ([f"0: 71 {call(1)}", f"0: 72 {call(2)}", f"1: 73 {call(3)}", f"0: {FAULT}"], [2]),
        ([f"12:00:01 {call(1)}", f"12:00:02 {call(2)}", f"12:00:03 {FAULT}"], [2]),
        (
            [call(1), f"+ ./MIOpenDriver {conv(2)}", f"+ ./MIOpenDriver {conv(3)}", f"MIOpenDriver {conv(2)}", FAULT],
            [2],
        ),
        ([f"71 {call(1)}", f"72 {call(2)}", FAULT], None),
        ([search(1), call(2), FAULT], None),
    ],
)
def test_a_fault_goes_to_the_last_command_of_its_rank(tmp_path, lines, expected):
    found, notes = diagnosed(tmp_path, lines)
    assert [n for n, one in found.items() if one.fault] == (expected or [])
    assert ("GPU fault is put with no command" in notes) == (expected is None)


def test_a_log_that_begins_within_a_search_shifts_no_choice(tmp_path):
    found, notes = diagnosed(tmp_path, [search(2), chosen("S1"), search(3), chosen("S2"), chosen("S3")])
    assert not found and "MIOPEN_ENABLE_LOGGING_MPMT=1" in notes


def test_interleaved_ranks_never_get_each_others_lines(tmp_path):
    prefixes = ["", "[rank{}]: ", "4{} ", " {}: ", "[1,{}]<stderr>:", "(Worker pid=7{}) ", "2026-01-31 12:00:0{} "]

    def layer(n, level):
        if n % 3 == 0:
            return [call(n, "-S 0"), *[immediate(f"S{n}")] * (level > 4)]
        return [search(n), short(n), *[chosen(f"S{n}")] * (level > 4), call(n)]

    @seed(0)
    @settings(max_examples=100)
    @given(st.lists(st.integers(0, 2), min_size=30, max_size=30), st.sampled_from(prefixes), st.integers(4, 5))
    def check(turns, prefix, level):
        ranks = [[line for n in layers for line in layer(n, level)] for layers in ((1, 2, 3), (1, 2, 3), (4, 6, 5))]
        turns = [*turns, *[0] * 10, *[1] * 10, *[2] * 10]
        found, _ = diagnosed(tmp_path, [prefix.format(rank) + ranks[rank].pop(0) for rank in turns if ranks[rank]])
        truth = {n: Diagnosis([f"S{n}"] * (level > 4), [needs(n)] * (n % 3 > 0)) for n in range(1, 7)}
        if prefix in prefixes[1:-1]:
            assert found == {n: one for n, one in truth.items() if one != Diagnosis()}
        for n, one in found.items():
            assert {*one.solvers, *one.warnings} <= {*truth[n].solvers, *truth[n].warnings}

    check()
