"""Runs a batch on a Dask cluster. resident.py is the workers' end."""

import contextlib
import logging
import math
import pickle
import queue
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdriver import __version__
from mdriver.base.errors import MdriverError, RunError, UsageError
from mdriver.base.waiting import Wait
from mdriver.batch import resident
from mdriver.batch.entries import Entry
from mdriver.batch.executors import Deliver, ExecutorSetup, no_device_left
from mdriver.harness.record import Origin, Record

try:
    import distributed
except ImportError as error:
    raise RunError("--scheduler needs the cluster extra: pip install '.[cluster]' in mdriver's checkout") from error

_CONNECTING_S = 10.0
_WITHOUT_WORKERS_S = 60.0
_POLL_S = 1.0
_INSTALL = "install the same mdriver, with the cluster extra, for the scheduler and every worker"


class Cluster:
    """Dask places the entries, and runs one again if its worker dies. Only this process writes records."""

    def __init__(self, address: str, setup: ExecutorSetup, tell: Callable[[str], None]) -> None:
        self._address, self._tell = address, tell
        logging.disable()  # Dask logs tracebacks as it recovers; what does go wrong is said here
        try:
            distributed.comm.get_address_host_port(address)
        except (ValueError, NotImplementedError) as error:
            raise UsageError(f"--scheduler: {address!r} is no address such as tcp://HOST:8786: {error}") from error
        try:
            self._client: Any = distributed.Client(address, timeout=_CONNECTING_S, set_as_default=False)
        except Exception as error:
            raise RunError(f"--scheduler: no scheduler answers at {address}: {error}") from error
        self._batch = resident.Batch(uuid.uuid4().hex, __version__, replace(setup, folder=Path.cwd()), {})
        self._last_seen = time.monotonic()
        self._pending: dict[Any, Entry] = {}  # by future
        self._unusable: set[str] = set()
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            with self._talking():
                self.devices = self._open_devices()
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except MdriverError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise RunError(f"--scheduler: lost {self._address} ({cause}); --resume carries on") from error

    def _workers(self) -> set[str]:
        """Raises once there has been none for too long."""
        if workers := set(self._client.nthreads()):
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > _WITHOUT_WORKERS_S:
            raise RunError(f"--scheduler: {self._address} has had no worker for {_WITHOUT_WORKERS_S:.0f} s")
        return workers

    def _open_devices(self) -> list[Origin]:
        if not self._workers():
            self._tell(f"note: waiting for a worker to join {self._address}")
        while not self._workers():
            time.sleep(_POLL_S / 10)
        self._batch = self._batch._replace(sharers=dict(Counter(self._on_every_worker(resident.cores))))
        return list(map(pickle.loads, self._on_every_worker(resident.open_device, pickle.dumps(self._batch))))

    def _on_every_worker(self, function: Callable[..., Any], *arguments: object) -> list[Any]:
        answers: dict[str, Any] = self._client.run(function, *arguments, on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, MdriverError):
                self._retire(worker, answer)
            elif isinstance(answer, Exception) and not isinstance(answer, OSError):  # a lost one is no matter
                raise RunError(f"worker {worker} cannot run mdriver ({answer}): {_INSTALL}")
        return [answer for answer in answers.values() if not isinstance(answer, Exception)]

    def _retire(self, worker: str, error: MdriverError) -> list[str]:
        """Returns the others. Raises if there are none."""
        if not (others := self._workers() - self._unusable - {worker}):
            raise no_device_left(RunError(f"worker {worker}: {error}"))
        if worker not in self._unusable:
            self._unusable.add(worker)
            self._tell(f"note: going on without worker {worker}: {error}")
        return list(others)

    def run(self, entries: Sequence[Entry], deliver: Deliver) -> None:
        for entry in entries:
            if isinstance(entry.request, MdriverError):
                deliver(*entry.stopped(entry.request))
        for record in self._records([entry for entry in entries if entry.items]):
            deliver(record)

    def _records(self, entries: Sequence[Entry]) -> Iterator[Record]:
        with self._talking():
            self._submit(entries)
            while self._pending:
                entry, outcome = self._next_outcome()
                if isinstance(outcome, list):
                    yield from outcome
                else:
                    self._submit([entry], workers=self._retire(*outcome), allow_other_workers=True)

    def _submit(self, entries: Sequence[Entry], **placing: object) -> None:
        pickled = [pickle.dumps(entry) for entry in entries]  # or Dask would search each for futures
        futures = self._client.map(resident.run_entry, pickled, batch=pickle.dumps(self._batch), pure=False, **placing)
        self._pending.update(zip(futures, entries, strict=True))
        for future in futures:
            future.add_done_callback(self._ended.put)

    def _next_outcome(self) -> tuple[Entry, list[Record] | resident.Unusable]:
        busy = Wait(lambda: f"the workers of {self._address}, which are busy", math.inf, quiet_s=_WITHOUT_WORKERS_S)
        while True:
            try:
                future = self._ended.get(timeout=_POLL_S)
                outcome = pickle.loads(future.result(timeout=_POLL_S))
                return self._pending.pop(future), outcome
            except distributed.KilledWorker:
                entry = self._pending.pop(future)
                return entry, entry.stopped(RunError("every Dask worker that was given this command has died"))
            except distributed.TimeoutError:  # it was lost with its worker, and runs again
                self._ended.put(future)
            except queue.Empty:
                pass
            self._workers()
            busy.check()  # with no limit, as each command has its own there

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the scheduler may be gone
            if self._client.status == "running":
                self._client.run(
                    resident.end_batch, self._batch.name, on_error="ignore", callback_timeout=_CONNECTING_S
                )
        with contextlib.suppress(Exception):
            self._client.close(timeout=_CONNECTING_S)
