"""Dask workers on the loopback interface."""

import contextlib

import pytest

from tests.support.driver import eventually


@contextlib.contextmanager
def local_cluster(mdriver, count):
    """A scheduler's address, and the processes of its workers."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=0, protocol="tcp", **options) as local:
        flags = "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
        words = ["-m", "distributed.cli.dask_worker", local.scheduler_address, *flags.split()]
        workers = [mdriver.start_python(*words, stdout=None, stderr=None) for _ in range(count)]
        try:
            assert eventually(lambda: len(local.scheduler.workers) == count)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()
