"""Every wait is announced and ends, and so does a run that cannot print."""

import contextlib
import fcntl
import os
import sqlite3
from pathlib import Path

import pytest

from tests.support import SMALL
from tests.support.result import read_records


@pytest.fixture
def impatient(mdriver):
    return mdriver.setting("mdriver.base.waiting.QUIET_S", 0.0)


@pytest.mark.gpu
def test_a_wait_for_the_device_names_the_holder_and_heeds_the_timeout(impatient):
    impatient(SMALL).assert_passed()
    (lock,) = Path(impatient.environment["MDRIVER_LOCK_DIR"]).iterdir()
    with lock.open() as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        result = impatient(f"{SMALL} --timeout 0.2 --json -")
    (record,), (note, error) = result.records, result.err.splitlines()
    assert (result.code, record["retryable"]) == (4, True) and error.startswith("Error: timed out after 0.2 s")
    assert note.startswith(f"note: waiting for the device's lock {lock}, which is held by ")
    assert f"held by process {os.getpid()} (" in note or not Path("/proc/locks").exists()


def test_a_locked_database_is_announced_and_done_without(impatient, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "tuning.db", isolation_level=None)) as database:
        database.execute("BEGIN EXCLUSIVE")
        result = impatient.setting("mdriver.harness.selection.database._LIMIT_S", 0.3)(SMALL)
    assert result.code == 0 and "waiting for another process to unlock the tuning database" in result.err


@pytest.mark.parametrize("line", ["extract pipe", "report pipe", f"{SMALL} --json pipe"])
def test_a_pipe_with_nobody_at_its_other_end(mdriver, tmp_path, line):
    os.mkfifo(tmp_path / "pipe")
    result = mdriver.setting("mdriver.base.pipes._USUAL_S", 0.0).setting("mdriver.base.pipes._NAMED_S", 0.15)(line)
    assert result.code == 4 and result.err.startswith("note: waiting for ") and "timed out" in result.err


def test_a_solver_that_never_plans(mdriver):
    mdriver.write("own.py", "import time\ntime.sleep(600)")
    hurried = mdriver.with_worker.setting("mdriver.session.session.LOADING_S", 0.0)
    hurried(f"{SMALL} --solver own.py --timeout 0.2").assert_refused(4, "the solver to plan")


@pytest.mark.parametrize(
    ("line", "statuses"),
    [
        (f"{SMALL} --json -", None),
        ("batch list.txt --json r.jsonl", ["passed"]),
        pytest.param(f"{SMALL} --json r.jsonl", ["passed"], marks=pytest.mark.thorough),
    ],
)
def test_a_closed_stdout_exits_4_and_the_results_are_written(mdriver, tmp_path, line, statuses):
    mdriver.write("list.txt", SMALL)
    mdriver.fresh(line, stdout=None, preexec_fn=lambda: os.close(1)).assert_refused(4, "cannot write")
    assert not statuses or [record["status"] for record in read_records(tmp_path / "r.jsonl")] == statuses


def test_limits_on_flags(mdriver):
    mdriver.assert_all_refused(
        {
            f"layernorm --input {'1x' * 70}3": "at most 24 axes",
            f"reduce -D 4 -R {'0,' * 9999}0": "at most 24 numbers",
            "activ -i 2000000000": "from 1 to 1000000",
        }
    )
    assert mdriver.dumps([f"layernorm --input {'1x' * 22}2x3 -o 23 -F 1"])[0]["y"].ndim == 24
