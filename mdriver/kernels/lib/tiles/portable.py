"""The tiles and blocks of portable.h."""

from collections.abc import Sequence

from mdriver.kernels.lib.tiles.tile import Block, CostModel, Tile
from mdriver.runtime.device import DeviceInfo

_MOST_STAGES = 4

_GPU_COSTS = CostModel(
    sum_step=0.033, line=1.75, step_latency=409, sum_written=0.064, partial_byte=0.058, tile_latency=1680
)
_CPU_COSTS = CostModel(sum_step=30, line=100, step_latency=0, sum_written=10, partial_byte=1, tile_latency=50_000)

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


def tiles(device: DeviceInfo, element_bytes: int, a_k_major: bool) -> Sequence[Tile]:
    every = _NVIDIA_TILES if device.backend == "cuda" else _AMD_TILES[device.wave]
    largest_would_spill = device.backend == "hip" and device.wave == 32 and (element_bytes == 4 or not a_k_major)
    return every[largest_would_spill:]


def cost_model(device: DeviceInfo) -> CostModel:
    return _CPU_COSTS if device.backend == "cpu" else _GPU_COSTS


def block(tile: Tile, stage_bytes: int, device: DeviceInfo) -> Block:
    stages = 2
    if device.backend == "cuda":  # only there do copies need no registers while they are under way
        stages = max(2, min(_MOST_STAGES, (device.shared_bytes // tile.resident - 1024) // stage_bytes))
    threads = tile.waves_down * tile.waves_across * device.wave
    constants = {"THREADS": threads, "WAVES_ACROSS": tile.waves_across, "STAGES": stages}
    return Block(threads, stages * stage_bytes, constants)
