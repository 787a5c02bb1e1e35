"""The variables that a file sets for its commands."""

import pytest

from tests.logs.lines import CONV, extract, found
from tests.support.lines import LOGGED

D, FAST = "./bin/MIOpenDriver", "MIOPEN_FIND_MODE=FAST"


@pytest.mark.parametrize(
    "text",
    [
        f"{FAST} {D} {CONV}",
        f"{FAST} {CONV}",
        f"1\t{FAST} {CONV}",
        f"$ N=3 env {FAST} timeout 60 {D} {CONV}",
        f"`MIOPEN_FIND_MODE='FAST' {D} {CONV}`",
        f"{FAST} \\\n  {D} {CONV}",
        f"+ {FAST}\n+ OMP_NUM_THREADS=1\n+ {D} {CONV}\nMIOpenDriver {CONV}",
        f"export MIOPEN_FIND_MODE=1\nexport {FAST}  # why\n\n{CONV}",
        f"export {FAST} MIOPEN_LOG_LEVEL=5; unset MIOPEN_LOG_LEVEL\ncd build\n{D} {CONV}",
        f"export MIOPEN_FIND_MODE=1\n{FAST} {D} {CONV}",
        f"export {FAST} && {D} {CONV}",
        f'@echo off\nset "{FAST}"\nrem set MIOPEN_LOG_LEVEL=5\nMIOpenDriver.exe {CONV}',
        f'$env:MIOPEN_FIND_MODE = "FAST"\n.\\MIOpenDriver.exe {CONV}',
        f"Then set MIOPEN_LOG_LEVEL=5 and look.\nMIOPEN_LOG_LEVEL=6 python train.py\n{FAST} {D} {CONV}",
        f"RUN export {FAST} && {D} {CONV}",
        f'ssh node1 "export {FAST}; {D} {CONV}"',
        f"job\tstep\t+ export {FAST}\njob\tstep\t+ {D} {CONV}",
        f"job\tstep\t+ {FAST}\njob\tstep\t+ {D} {CONV}",
        f"export MIOPEN_LOG_LEVEL=5\nenv -i {FAST} {D} {CONV}",
        f"export {FAST}\n(\nexport MIOPEN_LOG_LEVEL=5\n)\n{D} {CONV}",
        f"set {FAST}\nsetlocal\nset MIOPEN_LOG_LEVEL=5\nendlocal\n{D} {CONV}",
        *(
            f"$env:MIOPEN_LOG_LEVEL=5\n$env:{FAST}\n{removal}\n{D} {CONV}"
            for removal in ("Remove-Item Env:MIOPEN_LOG_LEVEL", "$env:MIOPEN_LOG_LEVEL = $null")
        ),
        f"mdriver(cpu): Command [LogCmdConvolution] {FAST} {D} {CONV}",
    ],
)
def test_they_are_part_of_the_command(tmp_path, text):
    assert found(tmp_path / "file", text.encode()) == [(1, f"{FAST} {CONV}", None)]


def test_they_tell_problems_apart_and_have_their_effect(mdriver):
    only = "MIOPEN_DEBUG_FIND_ONLY_SOLVER"
    lines = [f"{only}={name} {D} {CONV} -i 1" for name in ("direct", "'1002;GemmFwdRest'", "GemmFwdRest")]
    listed = extract(mdriver, *lines, f"MIOPEN_DEBUG_DRIVER_PRNG_SEED=7 {D} {CONV} -i 1").assert_passed().lines
    assert listed[:3] == [f"1\t{line.replace(f'{D} ', '')}" for line in lines]
    *named, foreign, seeded = mdriver.env(**{only: "implicit_gemm"}).assert_all_pass(listed, "--seed 3")
    assert [(record["environment"], record["solver"]) for record in named] == [
        ({only: "direct"}, "direct"),
        ({only: "1002;GemmFwdRest"}, "implicit_gemm"),
    ]
    assert f"{only} has no effect" in foreign["notes"][0] and (foreign["seed"], seeded["seed"]) == (3, 7)
    assert seeded["exported"][only] == seeded["solver"]


@pytest.mark.parametrize(
    "setting",
    [
        *(f"MIOPEN_FIND_ENFORCE={value}" for value in ("5", "05", "+5", "5x", "db_clean", "'DB_CLEAN'")),
        *(f"{name}=/tmp/x" for name in ("MIOPEN_USER_DB_PATH", "MIOPEN_EXPERIMENTAL_GCN_ASM_PATH", "LD_PRELOAD")),
        *("MIOPEN_CUSTOM_CACHE_DIR=$HOME", "MIOPEN_DEBUG_CONV_DIRECT=/x", "MIOPEN_NEW=1", "MDRIVER_TUNING_DB=x"),
    ],
)
def test_one_that_may_do_harm_is_noted_and_left_out(mdriver, setting):
    result = extract(mdriver, f"{setting} {FAST} {D} {CONV}")
    assert (result.code, result.lines) == (0, [f"1\t{FAST} {CONV}"])
    assert f"{setting.partition('=')[0]} is not known to be harmless" in result.err


def test_one_that_is_set_in_another_form_is_noted(mdriver):
    forms = {
        "FIND_MODE": "ENV {} 1",
        "FIND_ENFORCE": "env:\n  {}: 3",
        "LOG_LEVEL": 'os.environ["{}"] = "5"',
        "DISABLE_CACHE": "+ {}=1\n+ tee log",
        "CHECK_NUMERICS": "Set `export {}=1` first.",
    }
    result = extract(mdriver, *(form.format(f"MIOPEN_{name}") for name, form in forms.items()), f"{D} {CONV}")
    assert (result.code, result.lines) == (0, [f"1\t{CONV}"])
    assert all(f"gives MIOPEN_{name} a value, but is no export" in result.err for name in forms)


def test_a_log_never_deletes(mdriver):
    line = "activ -n 1 -c 2 -H 3 -W 4 -m 3 --forw 1"
    assert mdriver.record(f"{line} -& 3")["tuned"]
    logged = [f"{LOGGED} {line} {flag}" for flag in ("--tuning_policy 5", "-& +5", "--tuning_policy=05 -i=1")]
    others = [f"2\t{line} -& 5", f"+ {D} {line} '-&' 5", f"+ MIOPEN_FIND_ENFORCE=5 {D} {line}"]
    *refused, kept = mdriver.batch([*logged, *others]).records
    assert {record["status"] for record in refused} == {"invalid"} and kept["tuned"]
    assert not mdriver.batch([f"{line} -& 5"]).records[0]["tuned"]  # a command file is the user's own


def test_they_reach_a_solver_that_may_call_miopen(mdriver):
    mdriver.write(
        "own.py",
        """
        import os
        from mdriver import Solver

        class Own(Solver):
            op, mode = "conv", os.environ.get("MIOPEN_FIND_MODE")

            def refusal(self, problem, device):
                return f"the mode is {self.mode}"
        """,
    )
    records = mdriver.with_worker.batch([f"{FAST} {CONV}", CONV], "--solver own.py").records
    assert [record["message"].split()[-1] for record in records] == ["FAST", "None"]
