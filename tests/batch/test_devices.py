"""One batch on several devices, or in shards."""

from pathlib import Path

import pytest

from tests.support import SMALL
from tests.support.result import read_records


def seeds(count, flags=""):
    return "".join(f"{SMALL} --seed {seed} {flags}\n" for seed in range(count))


def test_shards_share_out_the_distinct_problems(mdriver, tmp_path):
    mdriver.write("list.txt", "".join(f"reduceint8 -n {n % 5}\n" for n in range(10)))
    mdriver.write("2.jsonl", "stale\n")
    shards, codes = ("1/2", "2/2", "6/6"), (3, 3, 0)  # nothing ran, and the last had nothing to run
    for number, shard in enumerate(shards):
        assert (
            mdriver(f"batch list.txt --shard {shard} --allow-unsupported --json {number}.jsonl --force").code
            == codes[number]
        )
    parts = [
        [(r["command"][-1], r["calls"]) for r in read_records(tmp_path / f"{number}.jsonl")] for number in range(3)
    ]
    assert parts == [[("0", 2), ("2", 2), ("4", 2)], [("1", 2), ("3", 2)], []]
    mdriver("batch list.txt --shard 0/2").assert_refused(2, "from 1 to N")
    lines = [f"{SMALL} --seed 1", "reduceint8 -n 1", f"{SMALL} --seed 2", "reduceint8 -n 2"]
    assert mdriver.batch(lines, "--shard 2/2 --allow-unsupported").code == 0  # it gets one that can run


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


@pytest.mark.thorough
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
    assert hip(run, stdin=seeds(3)).code == 0
    assert [record["status"] for record in read_records(tmp_path / "r.jsonl")] == ["passed"] * 3


def test_a_device_that_is_not_there(mdriver):
    mdriver.with_worker("batch - --devices 0,1", stdin=SMALL).assert_refused(4, "no cpu device 1")
    assert not mdriver.processes()
    mdriver("batch - --devices 0,0", stdin=SMALL).assert_refused(2, "twice")
    mdriver.env(MDRIVER_LOCK_DIR="/dev/null/locks").batch([SMALL]).assert_refused(4, "MDRIVER_LOCK_DIR")
