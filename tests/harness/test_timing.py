"""--noise, --peer, and the lock that keeps two processes from timing at once."""

import contextlib
import fcntl
import itertools
import math
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from mdriver.harness.job import Timing
from mdriver.harness.timing.noise import median_interval
from mdriver.harness.timing.timer import Timer
from mdriver.runtime.lock import DeviceLock
from tests.support import SMALL
from tests.support.driver import eventually


def test_the_interval_holds_the_median_95_times_in_100():
    for count in range(6, 300):
        low, high = median_interval(range(count))
        misses = 2 * sum(math.comb(count, below) for below in range(low + 1)) / 2**count
        assert high == count - 1 - low and 0.005 < misses <= 0.05


@pytest.mark.gpu
def test_noise_samples_until_the_median_is_certain_or_time_is_up(mdriver):
    lines = [f"{SMALL} --noise 50 --noise-limit 100", f"{SMALL} --noise 1e-9 --noise-limit 0 -i 3", f"{SMALL} -i 4"]
    certain, limited, plain = mdriver.assert_all_pass(lines)
    ordered, median = sorted(certain["samples_ms"]), certain["time_ms"]
    low, high = median_interval(ordered)
    assert len(ordered) >= 20 and certain["noise"] == {
        "asked": 50,
        "reached": pytest.approx(100 * max(median - low, high - median) / median),
    }
    assert certain["noise"]["reached"] <= 50 and not certain["notes"]
    assert len(limited["samples_ms"]) == 3 and "short of --noise 1e-09" in limited["notes"][0]
    assert (len(plain["samples_ms"]), plain["noise"]) == (4, None)


@pytest.mark.gpu
def test_peer_is_timed_by_the_same_method(with_torch):
    record = with_torch.record(f"{SMALL} --peer --cold -i 2")
    assert record["solver"] == "team" and record["peer_ms"] > 0 and record["peer_timing"] == record["timing"]


@pytest.mark.gpu
def test_timing_waits_for_its_turn(mdriver, tmp_path):
    mdriver(SMALL).assert_passed()
    (lock,) = Path(mdriver.environment["MDRIVER_LOCK_DIR"]).iterdir()

    def is_waiting():
        with contextlib.suppress(FileNotFoundError):  # a compiler has just ended
            links = (link for process in mdriver.processes() for link in (process / "fd").iterdir())
            return any(os.path.realpath(link) == str(lock) for link in links)

    with lock.open() as other, mdriver.start(f"{SMALL} --json r.jsonl") as process:
        fcntl.flock(other, fcntl.LOCK_EX)
        assert eventually(is_waiting) and not eventually(process.poll, seconds=0.3)
        assert process.poll() is None and not (tmp_path / "r.jsonl").read_text()
        fcntl.flock(other, fcntl.LOCK_UN)
        assert process.wait(60) == 0


def test_a_long_wait_is_one_stage(tmp_path, monkeypatch):
    monkeypatch.setenv("MDRIVER_LOCK_DIR", str(tmp_path))
    device, stages = SimpleNamespace(lock=DeviceLock("x"), event=lambda: None), []
    timer = Timer(device, Timing(hold=False), lambda stage, done, total: stages.append(stage))
    with (tmp_path / "mdriver.x.lock").open() as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        threading.Timer(0.2, fcntl.flock, [other, fcntl.LOCK_UN]).start()
        with timer.exclusive("timing"):
            assert [stage for stage, _ in itertools.groupby(stages)] == [
                "waiting for another process's timing",
                "timing",
            ]
