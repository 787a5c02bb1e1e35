"""batch --scheduler, on two Dask workers on the loopback interface."""

import platform
import signal

import pytest

from mdriver.base import machine
from tests.support import SMALL
from tests.support.cluster import local_cluster
from tests.support.driver import eventually
from tests.support.result import read_records


def test_a_cluster_needs_its_extra(mdriver):
    result = mdriver.without("distributed")("batch - --scheduler tcp://127.0.0.1:1", stdin=SMALL)
    result.assert_refused(4, "pip install '.[cluster]'")


@pytest.fixture
def cluster(mdriver):
    with local_cluster(mdriver, 2) as started:
        yield started


@pytest.mark.thorough
def test_a_cluster_that_loses_a_worker_gives_one_record_for_every_pass(mdriver, cluster, tmp_path):
    (address, workers), path = cluster, tmp_path / "r.jsonl"
    half_the_cores = min(24, max(1, machine.usable_cores() // 2))
    mdriver.write(
        "list.txt",
        "".join(f"{SMALL} --seed {seed} -i 50\n" for seed in range(60)) + "layernorm -N 2 -C 2 -H 2 -W 8\nreduceint8\n",
    )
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
        process.stdin.write(f"{SMALL} -i 1000000")
        process.stdin.close()
        assert eventually(pytest.importorskip("psutil").Process(workers[1].pid).children)
        assert eventually(lambda: len(mdriver.processes()) == 3)
        assert not eventually(process.poll, seconds=1)
        process.kill()
    assert eventually(lambda: len(mdriver.processes()) == 1)
