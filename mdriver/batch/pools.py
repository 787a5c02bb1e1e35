"""Where a batch runs."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Protocol

from mdriver.base.errors import MdriverError, RunError
from mdriver.batch.entries import Entry
from mdriver.batch.lanes import Deliver, LaneSetup
from mdriver.batch.local import ManyDevices, OneDevice
from mdriver.harness.record import Record
from mdriver.session.session import Session


class Pool(Protocol):
    devices: list[Record]  # a blank record of each

    def run(self, entries: Sequence[Entry], deliver: Deliver) -> None:
        """Delivers each record once, and one at a time."""

    def close(self) -> None: ...


def open_pool(setup: LaneSetup, tell: Callable[[str], None]) -> Pool:
    options = setup.options
    if options["scheduler"]:
        from mdriver.batch.cluster import Cluster

        return Cluster(options["scheduler"], setup, tell)
    indices = range(_device_count(setup)) if options["devices"] == "all" else options["devices"] or [options["device"]]
    setups = [setup.sharing(len(indices), device=index) for index in indices]
    return ManyDevices(setups, tell, options["devices"] != "all") if len(setups) > 1 else OneDevice(*setups)


def _device_count(setup: LaneSetup) -> int:
    options = {**setup.options, "backend": "hip"} if setup.options["driver"] else setup.options
    try:
        with contextlib.closing(Session(options, peer=False)) as session:
            return session.opened.device_count
    except MdriverError as error:
        if options["driver"]:
            raise RunError(f"--devices all: list them instead, as in --devices 0,1, since {error}") from error
        raise
