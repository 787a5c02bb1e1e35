"""From a tiling to launches and their workspace."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, field

from mdriver import kernels
from mdriver.integers import ceil_div
from mdriver.kernels.rows.tiling import Style, Tiling, tile
from mdriver.ops.solver import WORKSPACE, Plan
from mdriver.ops.tensor import FP32, Rows
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch

_ALIGNMENT = 256
_STATIC_SHARED = 8 << 10  # the most that totals.h declares
# Little data, so latency decides: many lanes with few loads each.
_ADDING_PARTS = Style(elements=12, crowd=512, threads=256, line=16, stages=False)


def fits(plan: Plan, device: DeviceInfo) -> bool:
    return all(launch.shared + _STATIC_SHARED <= device.shared_bytes for launch in plan.launches)


@dataclass
class RowPlan:
    """Collects the launches of one pass."""

    device: DeviceInfo
    _launches: list[Launch] = field(default_factory=list)
    _workspace: int = 0

    def reserve(self, size: int) -> Argument:
        """A pointer to so many bytes of the workspace."""
        offset = self._workspace
        self._workspace += ceil_div(size, _ALIGNMENT) * _ALIGNMENT
        return (lambda buffers: ctypes.c_void_p(buffers[WORKSPACE] + offset)) if size else None

    def launch(
        self,
        source: str,
        name: str,
        tiling: Tiling,
        arguments: Sequence[Argument],
        *,
        team_sums: int,
        inputs: int,
        column_sums: bool = False,
        **constants: int | str,
    ) -> None:
        """The kernel takes `arguments`, and then the workspace and the Extent for `for_each_row`."""
        hole = 8 if team_sums <= 2 else 16
        holes = self.reserve(hole * tiling.tiles * tiling.tile_rows * tiling.team if tiling.team > 1 else 0)
        shared = max(tiling.staging_bytes(inputs), column_sums * tiling.column_sum_bytes(self.device.wave))
        extent = (ctypes.c_uint64 * 2)(tiling.rows.count, tiling.teams)
        shape = {name.upper(): value for name, value in tiling.variant().items() if name not in ("teams", "waits")}
        for phase in ["WHOLE"] if tiling.waits else ["GATHER", "APPLY"]:
            kernel = kernels.kernel(
                source,
                name,
                TYPE=tiling.dtype.name,
                LENGTH=tiling.rows.length,
                PITCH=tiling.rows.stride,
                SLICE=tiling.slice,
                LOOPS=tiling.steps > 1,
                PHASE=phase,
                HOLE_BYTES=hole,
                **shape,
                **constants,
            )
            blocks = tiling.teams * tiling.team
            self._launches.append(Launch(kernel, blocks, tiling.threads, [*arguments, holes, extent], shared))

    def reserve_parts(self, tiling: Tiling) -> Argument:
        """Where a ColumnSums leaves each team's part."""
        return self.reserve(FP32.size * tiling.teams * tiling.rows.length)

    def add_parts(self, source: Tiling, parts: Sequence[Argument], totals: Sequence[str]) -> int:
        """Finishes one or two column sums into the buffers `totals`. Returns the chain of the whole sum."""
        columns = Rows(outer=1, length=source.teams, stride=source.rows.length)
        tiling = tile(columns, FP32, _ADDING_PARTS, self.device, largest_team=1)
        arguments = [*[*parts, None][:2], *[*totals, None][:2]]
        sums, dtype = len(totals), source.dtype.name
        self.launch(
            "rows/add_parts.hip", "add_parts", tiling, arguments, team_sums=sums, inputs=sums, SUMS=sums, TOTAL_T=dtype
        )
        return source.column_chain(self.device.wave) + tiling.row_chain(self.device.wave)

    def finish(self, tiling: Tiling, column_chain: int = 0) -> Plan:
        chain = max(tiling.row_chain(self.device.wave), column_chain)
        return Plan(self._launches, self._workspace, chain, tiling.variant())
