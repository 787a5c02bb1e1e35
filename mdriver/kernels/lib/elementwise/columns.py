"""The solver of kernels on columns.h: how many samples make a row, and so how many rows a thread walks down."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mdriver.base.integers import ceil_div, round_up
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels.lib.axes import VECTOR_BYTES, aligned_width
from mdriver.kernels.lib.elementwise.solver import E, Formula, share_kernel
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Launch

_ROWS_FROM_MEMORY = 32
_FEWEST_ROWS = 8  # for which a row may grow in order to be aligned


class Style(NamedTuple):
    threads: int
    packs: int  # of 16 bytes, that a thread has in flight of each input
    crowd: int  # threads wanted for each compute unit


class Tiling(NamedTuple):
    threads: int
    run: int
    depth: int
    samples: int  # in a row
    row: int  # elements
    rows: int


class Columns(Solver[E]):
    name = "columns"
    source: str
    style: Style  # on a GPU

    def plan_for(self, problem: E, tiling: Tiling, device: DeviceInfo) -> Plan:
        raise NotImplementedError

    def plan(self, problem: E, device: DeviceInfo) -> Plan:
        return self._with_variant(problem, Style(64, 2, 256) if device.backend == "cpu" else self.style, device)

    def plans(self, problem: E, device: DeviceInfo) -> Sequence[Plan]:
        styles = itertools.starmap(Style, itertools.product((128, 256), (1, 2, 4), (1024, 2048, 8192, 32768)))
        distinct = {tile(problem, style, device): style for style in (*styles, self.style)}
        return [self._with_variant(problem, style, device) for style in distinct.values()]

    def launch(self, problem: E, formula: Formula, tiling: Tiling) -> Launch:
        constants = {**formula.constants, "ELEMENTS": problem.count, "ROW": tiling.row, "DEPTH": tiling.depth}
        formula = formula._replace(constants=constants)
        code = share_kernel(self.source, problem, problem.dtype, formula, tiling.threads, 1, tiling.run)
        return Launch(code, ceil_div(tiling.row, tiling.threads * tiling.run), tiling.threads, formula.arguments)

    def _with_variant(self, problem: E, style: Style, device: DeviceInfo) -> Plan:
        return replace(self.plan_for(problem, tile(problem, style, device), device), variant=style._asdict())


def tile(problem: E, style: Style, device: DeviceInfo) -> Tiling:
    samples, plane = problem.shape[0], math.prod(problem.shape[1:])
    together = max(n for n in (1, 2, 4, 8) if samples % n == 0 and (n == 1 or n * _FEWEST_ROWS <= samples))
    run = aligned_width(problem.dtype, together * plane)
    depth = min(8, style.packs * VECTOR_BYTES // (run * problem.dtype.size))
    wanted = ceil_div(style.crowd * device.compute_units * run, plane)
    rows = round_up(ceil_div(samples, wanted), depth)
    if 2 * plane * problem.dtype.size > device.cache_bytes // 4:  # what is used again would not stay in the cache
        rows = max(rows, min(samples, _ROWS_FROM_MEMORY))
    in_row = round_up(ceil_div(samples, rows), run // math.gcd(run, plane))
    rows = ceil_div(samples, in_row)
    return Tiling(style.threads, run, min(depth, rows), in_row, in_row * plane, rows)
