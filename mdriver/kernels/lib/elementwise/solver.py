"""The solver that every op on the skeleton has: one launch of one kernel."""

import itertools
from collections.abc import Mapping, Sequence
from ctypes import c_uint32, c_uint64
from typing import NamedTuple, TypeVar

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import kernel
from mdriver.ops.lib.elementwise import Elementwise
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch, most_blocks

E = TypeVar("E", bound=Elementwise)


class Formula(NamedTuple):
    kernel: str
    arguments: Sequence[Argument]
    constants: Mapping[str, int | str] = {}


class Stream(Solver[E]):
    name = "stream"
    source: str  # the file that has the op's kernels

    def formula(self, problem: E) -> Formula:
        raise NotImplementedError

    def plan(self, problem: E, device: DeviceInfo) -> Plan:
        if device.backend == "cpu":  # a fiber is costly to start
            return self._plan(problem, threads=64, packs=4)
        return self._plan(problem, threads=256, packs=1)

    def plans(self, problem: E, device: DeviceInfo) -> Sequence[Plan]:
        return [self._plan(problem, *style) for style in itertools.product((64, 128, 256, 512), (1, 2, 4))]

    def _plan(self, problem: E, threads: int, packs: int) -> Plan:
        name, arguments, constants = self.formula(problem)
        tiles, rest = divmod(problem.count, threads * packs * 16 // problem.dtype.size)
        blocks = min(tiles + ceil_div(rest, threads), most_blocks(threads))
        code = kernel(self.source, name, TYPE=problem.dtype.name, THREADS=threads, PACKS=packs, **constants)
        launch = Launch(code, blocks, threads, [*arguments, c_uint64(problem.count), c_uint32(blocks)])
        return Plan([launch], variant={"threads": threads, "packs": packs})
