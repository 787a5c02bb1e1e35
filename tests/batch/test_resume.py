"""A batch that is killed loses nothing, and can be carried on."""

import json
import shutil
import signal

import numpy as np
import pytest

from tests.support import EXAMPLE, SMALL, injections
from tests.support.driver import eventually
from tests.support.result import read_records

RUN = "batch list.txt --json r.jsonl --resume"


def test_after_a_kill_the_rest_run_and_nothing_runs_twice(mdriver, tmp_path):
    lines = ["reduceint8 -n 1", f"{SMALL} --solver all", f"{SMALL} -b 1 --seed 1", f"{SMALL} -b 1 --seed 2"]
    mdriver.write("list.txt", "\n".join([*lines[:3], f"{lines[3]} -i 1000000"]))
    path = tmp_path / "r.jsonl"
    with mdriver.start(RUN) as process:
        assert eventually(lambda: path.exists() and path.read_text().count("\n") == 4)
        process.send_signal(signal.SIGKILL)
    assert eventually(lambda: not mdriver.processes())
    stored = path.read_text().splitlines(keepends=True)
    mdriver.write("list.txt", "\n".join(lines))
    expected = [(None, None), ("team", 12345678), ("solo", 12345678), ("team", 1), ("team", 2)]

    # Torn inside a record, and so between two solvers; then with only the line's end missing.
    for kept, tail in ((2, stored[2][:40]), (3, stored[3].rstrip())):
        path.write_text("".join(stored[:kept]) + tail)
        result = mdriver(RUN)
        assert (result.code, result.lines[-1]) == (3, "5 in all: 1 unsupported, 4 passed")
        assert path.read_text().startswith("".join(stored[: kept + tail.endswith("}")]))
        assert [(record["solver"], record["seed"]) for record in read_records(path)] == expected


def test_what_would_mix_measurements_is_refused(mdriver, tmp_path):
    mdriver.write("list.txt", f"{SMALL}\n{SMALL} -b 1")
    mdriver.batch([SMALL], "--json r.jsonl").assert_passed()
    path = tmp_path / "r.jsonl"
    (record,) = read_records(path)
    for changes, options, cause in (
        ({"device": "Other"}, "", "another device: cpu, Other"),
        ({"versions": {**record["versions"], "mdriver": "0.0.1"}}, "", "another version of mdriver: 0.0.1"),
        ({"versions": {**record["versions"], "build": "0"}}, "", "another build"),
        ({}, "--cold", "another timing method (host clock, hold none, warm cache)"),
        ({}, "--rms-limit 0", "with other options"),
        ({"status": "unverified"}, "", "or unverified"),
        ({"format": "x"}, "", "this is no record"),
    ):
        path.write_text(text := json.dumps({**record, **changes}) + '\n{"form')
        mdriver(f"{RUN} {options}").assert_refused(2, cause)
        assert path.read_text() == text
    mdriver("batch list.txt --resume").assert_refused(2, "--json FILE")


def test_a_line_whose_folder_was_bad_runs_once_that_is_mended(mdriver, tmp_path):
    mdriver.write("list.txt", "conv -n 1 -c 2 -H 4 -W 4 -k 2 -F 1 -C cache")
    in_the_way = mdriver.write("cache", "")
    assert mdriver(RUN).code == 2
    in_the_way.unlink()
    mdriver(RUN)
    assert [record["status"] for record in read_records(tmp_path / "r.jsonl")] == ["passed"]


@pytest.fixture
def solver(mdriver, tmp_path):
    """A copy of the example, which list.txt runs."""
    shutil.copytree(EXAMPLE.parent, tmp_path, dirs_exist_ok=True)
    mdriver.write("list.txt", f"{SMALL} -i 1 --solver my_solver.py --probes none")
    return tmp_path / "my_solver.py"


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("my_kernel.hip", "+ bias", "- bias"),
        ("block_sum.h", "return", "return 2 *"),
        ("my_solver.py", "c_int(batch)", "c_int(batch - 1)"),
        ("setting.txt", "0", "1"),
    ],
)
def test_a_pass_is_kept_only_while_the_solvers_files_stay(mdriver, tmp_path, solver, file, old, new):
    path = tmp_path / file
    solver.write_text(
        solver.read_text().replace("problem.epsilon", "problem.epsilon + int(open('setting.txt').read())")
    )
    mdriver.write("setting.txt", "0")
    before = mdriver(RUN).code, (tmp_path / "r.jsonl").read_text()
    assert (mdriver(RUN).code, (tmp_path / "r.jsonl").read_text()) == before and before[0] == 0
    path.write_text(path.read_text().replace(old, new))
    result = mdriver(RUN)
    assert result.code == 1 and f"1 of its records will run again, as {path} has changed" in result.err
    assert [record["status"] for record in read_records(tmp_path / "r.jsonl")] == ["failed"]


@pytest.mark.parametrize(
    ("python", "file", "cause"),
    [
        ("", "tuning.h", "tuning.h has changed"),
        ("with contextlib.suppress(OSError): open('tuning.txt')", "tuning.txt", "tuning.txt has changed"),
        ("glob.glob('kernel_*')", "kernel_2", "no telling whether the list of files"),
    ],
)
def test_and_while_those_that_it_looked_for_are_missing(mdriver, tmp_path, solver, python, file, cause):
    kernel = tmp_path / "my_kernel.hip"
    solver.write_text(f"{solver.read_text()}\nimport contextlib, glob\n{python}\n")
    kernel.write_text(kernel.read_text() + '#if __has_include("tuning.h")\n#endif\n' * (not python))
    assert mdriver(RUN).code == 0
    mdriver.write(file, "")
    assert cause in mdriver(RUN).err


def test_and_its_data(mdriver, tmp_path):
    mdriver.write("list.txt", f"reduce -D 4 -R 0 -d x.npy\n{SMALL}")
    for value in (1, 2):
        np.save(tmp_path / "x", np.full(4, value, np.float32))
        assert mdriver(RUN).code == 0
    bnorm, reduce = read_records(tmp_path / "r.jsonl")
    assert (bnorm["op"], reduce["checks"][0]["worst"]["expected"]) == ("bnorm", 8)


def test_a_worker_that_was_killed_from_outside_costs_no_result(mdriver, tmp_path):
    mdriver.write("list.txt", SMALL)
    assert mdriver.with_worker.injecting(injections.kill_the_worker)(RUN).code == 4
    assert mdriver(RUN).code == 0 and [record["status"] for record in read_records(tmp_path / "r.jsonl")] == ["passed"]
