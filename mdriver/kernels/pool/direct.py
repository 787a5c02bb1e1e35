"""The solver for packs of channels, and for any strides."""

from collections.abc import Sequence

from mdriver.integers import ceil_div
from mdriver.kernels.pool.geometry import Geometry
from mdriver.kernels.pool.patches import Patch, patches
from mdriver.ops.pool import Pool
from mdriver.ops.solver import Plan, Solver, distinct
from mdriver.runtime.device import DeviceInfo

_MOST_LOADS = 2**22


class Direct(Solver[Pool]):
    op, name = "pool", "direct"

    def refusal(self, problem: Pool, device: DeviceInfo) -> str | None:
        if not problem.backward and Patch(Geometry.of(problem), (1, 1, 1, 1)).loads > _MOST_LOADS:
            return "a window is too large for one thread"
        return None

    def plan(self, problem: Pool, device: DeviceInfo) -> Plan:
        geometry = Geometry.of(problem)
        return _plan(_best(geometry, geometry.vector, 32, 16), 128)

    def plans(self, problem: Pool, device: DeviceInfo) -> Sequence[Plan]:
        geometry = Geometry.of(problem)
        vectors = {geometry.vector, max(1, geometry.vector // 2)}
        chosen = [
            _best(geometry, v, results, widest)
            for v in vectors
            for results, widest in (
                ((8, 1),) if v == 1 else ((2 * v, 1), (4 * v, 16), (8 * v, 16), (16 * v * (v < geometry.vector), 16))
            )
        ]
        return distinct([self.plan(problem, device), *(_plan(patch, 128) for patch in chosen)])


def _best(geometry: Geometry, vector: int, most_results: int, widest: int) -> Patch:
    fitting = (
        patch
        for patch in patches(geometry, vector, most_results)
        if patch.lengths[3] <= widest * max(1, geometry.axes[3].stride * geometry.problem.backward)
    )
    return min(fitting, key=lambda patch: patch.count * patch.instructions)


def _plan(patch: Patch, threads: int) -> Plan:
    geometry = patch.geometry
    code = geometry.kernel("direct.hip", "pool_direct", THREADS=threads, **patch.constants)
    variant = {"patch": str(patch), "vector": patch.vector, "threads": threads}
    return Plan(geometry.launches(code, ceil_div(patch.count, threads), threads), chain=patch.chain, variant=variant)
