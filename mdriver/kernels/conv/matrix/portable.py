"""The solver on the wave-level matrix product."""

from collections.abc import Mapping, Sequence
from typing import Any

from mdriver.kernels import has_matrix_units, kernel
from mdriver.kernels.conv.matrix.cost import Rates
from mdriver.kernels.conv.matrix.product import Product
from mdriver.kernels.conv.matrix.solver import MatrixSolver
from mdriver.kernels.conv.matrix.tiling import Tile, Tiling
from mdriver.kernels.conv.workspace import Address
from mdriver.ops.conv.problem import Conv
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, EarlyLaunch, Launch

_MOST_STAGES = 4

_GPU_RATES = Rates(sum_step=0.033, line=1.75, step_latency=409, sum_written=0.064, part_byte=0.058, job_latency=1680)
_CPU_RATES = Rates(sum_step=30, line=100, step_latency=0, sum_written=10, part_byte=1, job_latency=50_000)

_NVIDIA_TILES = (
    *(Tile(rows, 128, 2, 2, resident=2) for rows in (96, 128)),
    *(Tile(rows, 128, 4, 2) for rows in (192, 256)),
    Tile(192, 64, 4, 1, resident=2),
    Tile(64, 192, 1, 4, resident=2),
    Tile(128, 64, 2, 2, resident=3),
    Tile(64, 128, 2, 2, resident=3),
    Tile(64, 64, 2, 2, resident=4),
    Tile(128, 32, 4, 1, resident=3),
    Tile(128, 16, 4, 1, resident=4),
    Tile(32, 128, 1, 4, resident=3),
)
# By the width of a wave. Copies pass through registers there, which leaves fewer for sums.
_AMD_TILES = {
    64: (Tile(128, 128, 2, 2), Tile(128, 64, 2, 2), Tile(64, 128, 2, 2), Tile(64, 64, 2, 2, 2), Tile(128, 32, 4, 1)),
    32: (Tile(128, 128, 2, 4), Tile(128, 64, 4, 2), Tile(64, 128, 2, 4), Tile(64, 64, 2, 4, 2), Tile(128, 32, 8, 1)),
}


class Portable(MatrixSolver):
    id, name = 1004, "matrix"
    whole_steps = False

    def refusal(self, problem: Conv, device: DeviceInfo) -> str | None:
        if not has_matrix_units(device):
            return f"it has no matrix instructions for {device.arch}"
        return super().refusal(problem, device)

    def tiles(self, product: Product, device: DeviceInfo) -> Sequence[Tile]:
        tiles = _NVIDIA_TILES if device.backend == "cuda" else _AMD_TILES[device.wave]
        if (
            device.backend == "hip"
            and device.wave == 32
            and (product.a.tensor.dtype.size == 4 or not product.a.along_terms)
        ):
            tiles = tiles[1:]  # the largest would spill
        return [tile for tile in tiles if 2 * Tiling(product, tile, False).stage_bytes <= device.shared_bytes]

    def rates(self, device: DeviceInfo) -> Rates:
        return _CPU_RATES if device.backend == "cpu" else _GPU_RATES

    def launch(
        self, tiling: Tiling, device: DeviceInfo, addresses: Mapping[str, Address], result: Argument, **constants: Any
    ) -> Launch:
        tile, stages = tiling.tile, 2
        if device.backend == "cuda":  # only there do copies need no registers while they are under way
            stages = max(2, min(_MOST_STAGES, (device.shared_bytes // tile.resident - 1024) // tiling.stage_bytes))
        threads = tile.waves_down * tile.waves_across * device.wave
        constants["RAGGED"] = tiling.is_ragged(tiling.product.a) or tiling.is_ragged(tiling.product.b)
        constants |= {"THREADS": threads, "WAVES_ACROSS": tile.waves_across, "STAGES": stages}
        code = kernel("conv/matrix/portable.hip", "conv_matrix", **constants)
        arguments = [*tiling.operands(addresses), result, tiling.argument()]
        return EarlyLaunch(code, tiling.tiles * tiling.product.phases, threads, arguments, stages * tiling.stage_bytes)
