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
    *(Tile(rows=rows, columns=128, waves_down=2, waves_across=2, resident=2) for rows in (96, 128)),
    *(Tile(rows=rows, columns=128, waves_down=4, waves_across=2) for rows in (192, 256)),
    Tile(rows=192, columns=64, waves_down=4, waves_across=1, resident=2),
    Tile(rows=64, columns=192, waves_down=1, waves_across=4, resident=2),
    Tile(rows=128, columns=64, waves_down=2, waves_across=2, resident=3),
    Tile(rows=64, columns=128, waves_down=2, waves_across=2, resident=3),
    Tile(rows=64, columns=64, waves_down=2, waves_across=2, resident=4),
    Tile(rows=128, columns=32, waves_down=4, waves_across=1, resident=3),
    Tile(rows=128, columns=16, waves_down=4, waves_across=1, resident=4),
    Tile(rows=32, columns=128, waves_down=1, waves_across=4, resident=3),
)
# By the width of a wave. Copies pass through registers there, which leaves fewer for accumulators.
_AMD_TILES = {
    64: (
        Tile(rows=128, columns=128, waves_down=2, waves_across=2),
        Tile(rows=128, columns=64, waves_down=2, waves_across=2),
        Tile(rows=64, columns=128, waves_down=2, waves_across=2),
        Tile(rows=64, columns=64, waves_down=2, waves_across=2, resident=2),
        Tile(rows=128, columns=32, waves_down=4, waves_across=1),
    ),
    32: (
        Tile(rows=128, columns=128, waves_down=2, waves_across=4),
        Tile(rows=128, columns=64, waves_down=4, waves_across=2),
        Tile(rows=64, columns=128, waves_down=2, waves_across=4),
        Tile(rows=64, columns=64, waves_down=2, waves_across=4, resident=2),
        Tile(rows=128, columns=32, waves_down=8, waves_across=1),
    ),
}


def tiles(device: DeviceInfo, element_bytes: int, a_k_major: bool) -> Sequence[Tile]:
    every = _NVIDIA_TILES if device.backend == "cuda" else _AMD_TILES[device.wave]
    largest_would_spill = device.backend == "hip" and device.wave == 32 and (element_bytes == 4 or not a_k_major)
    return every[largest_would_spill:]


def cost_model(device: DeviceInfo) -> CostModel:
    return _CPU_COSTS if device.backend == "cpu" else _GPU_COSTS


def block(tile: Tile, stage_bytes: int, device: DeviceInfo) -> Block:
    stages = 2
    if device.backend == "cuda":  # only cp.async copies need no registers while they are in flight
        stages = max(2, min(_MOST_STAGES, (device.shared_bytes // tile.resident - 1024) // stage_bytes))
    threads = tile.waves_down * tile.waves_across * device.wave
    constants = {"THREADS": threads, "WAVES_ACROSS": tile.waves_across, "STAGES": stages}
    return Block(threads, stages * stage_bytes, constants)
