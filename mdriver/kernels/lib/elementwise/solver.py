"""The solver of the ops on the skeleton: mostly one launch of one kernel."""

import itertools
from collections.abc import Mapping, Sequence
from ctypes import c_uint32, c_uint64
from dataclasses import replace
from typing import NamedTuple, TypeVar

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.problem import Problem
from mdriver.core.solver import Solver
from mdriver.core.tensor import DType
from mdriver.kernels import kernel
from mdriver.kernels.lib.axes import VECTOR_BYTES, index_type
from mdriver.ops.lib.elementwise import Elementwise
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch, most_blocks
from mdriver.runtime.source import Kernel

E = TypeVar("E", bound=Elementwise)


class Formula(NamedTuple):
    kernel: str
    arguments: Sequence[Argument]
    constants: Mapping[str, int | str] = {}
    width: int | None = None  # of its gathers and scatters


class Style(NamedTuple):
    threads: int
    packs: int  # of 16 bytes, for each thread
    narrow: bool = False  # its runs are no longer than the formula's width

    def elements(self, dtype: DType) -> int:
        """Of one thread."""
        return self.packs * VECTOR_BYTES // dtype.size

    def blocks(self, dtype: DType, count: int) -> int:
        """With which each takes one tile, or a part of the rest."""
        tiles, rest = divmod(count, self.threads * self.elements(dtype))
        return min(tiles + ceil_div(rest, self.threads), most_blocks(self.threads))


def share_kernel(
    source: str, problem: Problem, dtype: DType, formula: Formula, threads: int, runs: int, run: int
) -> Kernel:
    shape = {"THREADS": threads, "RUNS": runs, "RUN": run, "VEC": formula.width or run}
    return kernel(source, formula.kernel, TYPE=dtype.name, INDEX_T=index_type(problem), **shape, **formula.constants)


def clearing(problem: Problem, target: Argument, dtype: DType, count: int, threads: int = 256) -> Launch:
    style = Style(threads, packs=1)
    code = share_kernel(
        "lib/elementwise/clear.hip", problem, dtype, Formula("clear", []), threads, 1, style.elements(dtype)
    )
    blocks = style.blocks(dtype, count)
    return Launch(code, blocks, threads, [target, c_uint64(count), c_uint32(blocks)])


class Stream(Solver[E]):
    name = "stream"
    source: str  # the file that has the op's kernels

    def formula(self, problem: E) -> Formula:
        raise NotImplementedError

    def default_style(self, problem: E, device: DeviceInfo) -> Style:
        """On a GPU."""
        return Style(threads=256, packs=1)

    def gathers(self, problem: E) -> bool:
        """Whether some accesses are narrower than a pack."""
        return (self.formula(problem).width or VECTOR_BYTES) * problem.dtype.size < VECTOR_BYTES

    def plan_for(self, problem: E, style: Style, device: DeviceInfo) -> Plan:
        return Plan([self.launch(problem, self.formula(problem), style)])

    def plan(self, problem: E, device: DeviceInfo) -> Plan:
        style = self.default_style(problem, device)
        if device.backend == "cpu":  # a fiber is costly to start
            style = style._replace(threads=64, packs=4)
        return self._with_variant(problem, style, device)

    def plans(self, problem: E, device: DeviceInfo) -> Sequence[Plan]:
        styles = itertools.product((64, 128, 256, 512), (1, 2, 4), (False, True)[: 1 + self.gathers(problem)])
        return [self._with_variant(problem, Style(*style), device) for style in styles]

    def launch(self, problem: E, formula: Formula, style: Style, blocks: int = 0) -> Launch:
        dtype, count = problem.dtype, problem.count
        run = (style.narrow and formula.width) or VECTOR_BYTES // dtype.size
        code = share_kernel(self.source, problem, dtype, formula, style.threads, style.elements(dtype) // run, run)
        blocks = blocks or style.blocks(dtype, count)
        return Launch(code, blocks, style.threads, [*formula.arguments, c_uint64(count), c_uint32(blocks)])

    def _with_variant(self, problem: E, style: Style, device: DeviceInfo) -> Plan:
        variant = {name: value for name, value in style._asdict().items() if value}
        return replace(self.plan_for(problem, style, device), variant=variant)
