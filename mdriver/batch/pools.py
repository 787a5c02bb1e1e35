"""Where a batch runs."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from mdriver.base.errors import MdriverError, RunError
from mdriver.batch.entries import Entry
from mdriver.batch.executors import Deliver, ExecutorSetup
from mdriver.batch.local import ManyDevices, OneDevice
from mdriver.batch.options import BatchOptions
from mdriver.harness.record import Origin
from mdriver.session.session import Session, setup_for


class Pool(Protocol):
    devices: list[Origin]

    def run(self, entries: Sequence[Entry], deliver: Deliver) -> None:
        """Delivers each record once, and one at a time."""

    def close(self) -> None: ...


def open_pool(setup: ExecutorSetup, batch: BatchOptions, tell: Callable[[str], None]) -> Pool:
    if batch.scheduler:
        from mdriver.batch.cluster import Cluster

        return Cluster(batch.scheduler, setup, tell)
    indices = [setup.options.device] if batch.devices is None else batch.devices or range(_device_count(setup))
    setups = [setup.sharing(len(indices), device=index) for index in indices]
    return ManyDevices(setups, tell, each_is_needed=bool(batch.devices)) if len(setups) > 1 else OneDevice(*setups)


def _device_count(setup: ExecutorSetup) -> int:
    options = replace(setup.options, backend="hip") if setup.driver else setup.options
    try:
        with contextlib.closing(Session(setup_for(options))) as session:
            return session.opened.device_count
    except MdriverError as error:
        if setup.driver:
            raise RunError(f"--devices all: list them instead, as in --devices 0,1, since {error}") from error
        raise
