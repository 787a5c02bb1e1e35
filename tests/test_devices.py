"""One batch on several devices, in shards, or on a cluster; and several batches on one device."""

import fcntl
import os
import platform
import signal
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from mdriver.harness.settings import Settings
from mdriver.runtime.turns import Turns
from support import SMALL, eventually, read_records

from mdriver.base import machine
from mdriver.harness.timing.timer import Timer


def seeds(count, flags=""):
    return "".join(f"{SMALL} --seed {seed} {flags}\n" for seed in range(count))


def test_shards_share_out_the_distinct_problems(mdriver, tmp_path):
    mdriver.write("list.txt", "".join(f"rnn -n {n % 5}\n" for n in range(10)))
    mdriver.write("2.jsonl", "stale\n")
    shards = ("1/2", "2/2", "6/6")
    for number, shard in enumerate(shards):
        assert mdriver(f"batch list.txt --shard {shard} --allow-unsupported --json {number}.jsonl --force").code == 0
    parts = [
        [(r["command"][-1], r["calls"]) for r in read_records(tmp_path / f"{number}.jsonl")] for number in range(3)
    ]
    assert parts == [[("0", 2), ("2", 2), ("4", 2)], [("1", 2), ("3", 2)], []]
    mdriver("batch list.txt --shard 0/2").assert_refused(2, "from 1 to N")


# Neither device goes on until both are at work, which one worker alone would wait for in vain. Then one is lost.
MEETING = """
    import os, pathlib, time
    from mdriver import Solver
    from mdriver.kernels.bnorm import SOLVERS

    class Meeting(Solver):
        op = "bnorm"

        def plan(self, problem, device):
            pathlib.Path(f"{device.index}.busy").touch()
            while len(list(pathlib.Path().glob("*.busy"))) < 2:
                time.sleep(0.01)
            if device.index == 0:
                pathlib.Path("lost").write_text("0")
                os.abort()
            while not pathlib.Path("lost").exists():
                time.sleep(0.01)
            return next(solver for solver in SOLVERS if solver.name == "team").plan(problem, device)
"""


def test_each_device_has_a_worker_and_one_that_is_lost_costs_one_record(hip):
    hip.write("meeting.py", MEETING)
    two = hip.env(STANDIN_DEVICES=2, STANDIN_LOST="lost")
    result = two("batch - --devices all --solver meeting.py --json - -- -i 1", stdin=seeds(5))
    assert result.code == 4 and sorted(record["seed"] for record in result.records) == [0, 1, 2, 3, 4]
    outcomes = sorted((record["device_index"], record["device"], record["status"]) for record in result.records)
    assert outcomes == [(0, "Stand-in 0", "crashed")] + [(1, "Stand-in 1", "passed")] * 4
    locks = sorted(path.name for path in Path(hip.environment["MDRIVER_LOCK_DIR"]).glob("*hip*"))
    assert locks == [f"mdriver.hip-0000:{bus}:00.lock" for bus in (10, 11)]


@pytest.mark.thorough
def test_when_the_only_device_is_lost_the_rest_wait_for_resume(hip, tmp_path):
    hip.write("meeting.py", MEETING), hip.write("1.busy", "")
    run = "batch - --solver meeting.py --json r.jsonl --resume -- -i 1"
    result = hip.env(STANDIN_LOST="lost")(run, stdin=seeds(3))
    assert (result.code, result.lines[-1]) == (4, "1 in all: 1 FAILED (crashed)") and "no device is left" in result.err
    hip.write("meeting.py", MEETING.replace("device.index == 0", "False"))
    assert hip(run, stdin=seeds(3)).code == 4
    assert [record["status"] for record in read_records(tmp_path / "r.jsonl")] == ["crashed", "passed", "passed"]


def test_a_device_that_is_not_there(mdriver):
    mdriver("batch - --devices 0,1", stdin=SMALL).assert_refused(4, "no cpu device 1")
    assert not mdriver.processes()
    mdriver("batch - --devices 0,0", stdin=SMALL).assert_refused(2, "twice")
    mdriver.env(MDRIVER_LOCK_DIR="/dev/null/locks").batch([SMALL]).assert_refused(4, "MDRIVER_LOCK_DIR")


@pytest.mark.gpu
def test_timing_waits_for_its_turn_however_short_the_timeout(mdriver, tmp_path):
    mdriver(SMALL).assert_passed()
    (lock,) = Path(mdriver.environment["MDRIVER_LOCK_DIR"]).iterdir()

    def is_waiting():
        links = (link for process in mdriver.process_folders() for link in (process / "fd").iterdir())
        return any(os.path.realpath(link) == str(lock) for link in links)

    with lock.open() as other, mdriver.start(f"{SMALL} --timeout 1 --json r.jsonl") as process:
        fcntl.flock(other, fcntl.LOCK_EX)
        assert eventually(is_waiting) and not eventually(process.poll, seconds=1.5)
        assert process.poll() is None and not (tmp_path / "r.jsonl").read_text()
        fcntl.flock(other, fcntl.LOCK_UN)
        assert process.wait(60) == 0


def test_a_long_wait_is_one_stage(tmp_path, monkeypatch):
    """Each stage sends a record to the parent, which keeps it."""
    monkeypatch.setenv("MDRIVER_LOCK_DIR", str(tmp_path))
    device, stages = SimpleNamespace(turns=Turns("x"), event=lambda: None), []
    timer = Timer(device, Settings(hold=False), lambda stage, done, total: stages.append(stage))
    with (tmp_path / "mdriver.x.lock").open() as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        threading.Timer(0.2, fcntl.flock, [other, fcntl.LOCK_UN]).start()
        with timer.turn("timing"):
            assert stages == ["waiting for another process's timing", "timing"]


def test_a_cluster_needs_its_extra(mdriver):
    result = mdriver.without("distributed")("batch - --scheduler tcp://127.0.0.1:1", stdin=SMALL)
    result.assert_refused(4, "pip install '.[cluster]'")


@pytest.fixture
def cluster(mdriver):
    """A scheduler's address, and the processes of its two workers."""
    distributed = pytest.importorskip("distributed")
    dask = replace(mdriver, program=("-m", "distributed.cli.dask_worker"))
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=0, protocol="tcp", **options) as local:
        flags = "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
        workers = [dask.start(f"{local.scheduler_address} {flags}", stdout=None, stderr=None) for _ in range(2)]
        try:
            assert eventually(lambda: len(local.scheduler.workers) == 2)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()


@pytest.mark.thorough
def test_a_cluster_that_loses_a_worker_gives_one_record_for_every_pass(mdriver, cluster, tmp_path):
    (address, workers), path = cluster, tmp_path / "r.jsonl"
    half_the_cores = min(24, max(1, machine.usable_cores() // 2))
    mdriver.write("list.txt", seeds(60, "-i 50") + "layernorm -N 2 -C 2 -H 2 -W 8\nrnn\n")
    with mdriver.start(f"batch list.txt --scheduler {address} --json r.jsonl --allow-unsupported") as process:
        assert eventually(lambda: path.exists() and path.read_text().count("\n") > 10)
        workers[0].send_signal(signal.SIGKILL)
        assert path.read_text().count("\n") < 50
        out, err = process.communicate(timeout=200)
    assert (process.returncode, out.splitlines()[-1]) == (0, "63 in all: 1 unsupported, 62 passed"), err
    records = [record for record in read_records(path) if record["status"] == "passed"]
    assert len({(record["source"], record["pass"]) for record in records}) == len(records) == 62
    assert {(record["node"], record["compute_units"]) for record in records} == {(platform.node(), half_the_cores)}
    assert eventually(lambda: len(mdriver.processes()) == 1)

    with mdriver.start(f"batch - --scheduler {address}") as process:  # nor does a killed batch go on there
        process.stdin.write(f"{SMALL} -i 1000000000")
        process.stdin.close()
        assert eventually(lambda: len(mdriver.processes()) == 3)
        assert not eventually(process.poll, seconds=1)
        process.kill()
    assert eventually(lambda: len(mdriver.processes()) == 1)
