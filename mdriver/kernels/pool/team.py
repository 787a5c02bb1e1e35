"""The solver for large windows, forward."""

import math
from collections.abc import Sequence

from mdriver.base.integers import ceil_div, power_of_two_from
from mdriver.core.plan import Plan, distinct
from mdriver.core.solver import Solver, buffers_or_null
from mdriver.kernels.lib.variant import as_variant
from mdriver.kernels.lib.workspace import Workspace
from mdriver.kernels.pool.geometry import CHUNK_BYTES, Geometry
from mdriver.ops.pool import Pool
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import EarlyLaunch

_THREADS = 256
_LARGE = 36  # cells
_MOST_SPLITS = 1024
_PARTIAL_BYTES = 16  # a value and a position


class Team(Solver[Pool]):
    name = "team"

    def refusal(self, problem: Pool, device: DeviceInfo) -> str | None:
        if problem.backward:
            return "it is for the forward pass"
        if problem.window_volume < _LARGE * problem.overlap and problem.window_volume <= 1024:
            return "the windows are small, or overlap so much that neighbours should share their work"
        return None

    def plan(self, problem: Pool, device: DeviceInfo) -> Plan:
        return _plan(problem, device, own_loads=4, most_lanes=8)

    def plans(self, problem: Pool, device: DeviceInfo) -> Sequence[Plan]:
        return distinct(_plan(problem, device, loads, lanes) for loads in (4, 2, 8, 16) for lanes in (8, 32))


def _plan(problem: Pool, device: DeviceInfo, own_loads: int, most_lanes: int) -> Plan:
    geometry = Geometry.of(problem).with_long_rows()
    vector, strides, width = geometry.vector, geometry.source, geometry.axes[3]
    run = CHUNK_BYTES // problem.dtype.size if vector == 1 and strides.axes[3] == 1 else 1
    others = (*strides.axes[:3], strides.channel * (geometry.channels > 1))
    aligned = math.gcd(run, width.cells, width.size, width.pad, width.stride * (width.windows > 1), *others) == run
    *rows, row = (min(axis.size, axis.cells) for axis in geometry.axes)
    loads = math.prod(rows) * ceil_div(row + (0 if aligned else run - 1), run)
    items = math.prod(geometry.targets) * geometry.channels // vector

    packs = geometry.channels // vector if geometry.channels_last else 1
    lanes = min(most_lanes, power_of_two_from(packs))
    members = power_of_two_from(ceil_div(loads, own_loads))
    enough = 4 * _THREADS * device.compute_units  # threads
    team = min(members, _THREADS // lanes)
    splits = max(1, min(members // team, enough // (items * team), _MOST_SPLITS))
    if splits < 3:
        splits = 1

    in_flight = min(own_loads, 8)
    constants = {"THREADS": _THREADS, "TEAM": team, "SPLITS": splits, "LANES": lanes, "IN_FLIGHT": in_flight}
    constants |= {"VECTOR": vector, "RUN": run, "ALIGNED": aligned}
    code, blocks = geometry.kernel("team.hip", "pool_team", **constants), ceil_div(items, _THREADS // team) * splits
    workspace = Workspace()
    partials = workspace.pointer(items * splits * vector * _PARTIAL_BYTES if splits > 1 else 0)
    launches = geometry.launches(code, blocks, _THREADS, partials)
    if splits > 1:
        finish = geometry.kernel("team.hip", "pool_finish", **constants)
        launches += [EarlyLaunch(finish, items, device.wave, [partials, *buffers_or_null(problem, ["y", "mask"])])]
    chain = ceil_div(loads, team * splits) * run + 16 + ceil_div(splits, device.wave)
    variant = {"team": team, "splits": splits, "lanes": lanes, "in_flight": in_flight}
    return Plan(launches, workspace.size, min(chain, problem.terms), as_variant(variant))
