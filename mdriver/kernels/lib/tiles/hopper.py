"""The tiles and blocks of hopper.h."""

from mdriver.base.integers import ceil_div, round_up
from mdriver.kernels.lib.tiles.tile import Block, CostModel, Tile
from mdriver.runtime.device import DeviceInfo

BOX = 64  # elements in a row of a TMA box
_WARPGROUP_WAVES, _SLICE = 4, 16
_MOST_STAGES = 8
_EPILOGUE_BYTES, _BARRIER_BYTES, _RESERVED_BYTES = 2048, 16, 1024  # of a wave, a stage, and a block

COST_MODEL = CostModel(
    sum_step=0.0191, line=1.21, step_latency=112, sum_written=0.038, partial_byte=0.082, own_line=0.78, ragged_line=1.4
)

# A warpgroup of four waves has 64 or 128 of the rows. No thread has registers for more than 128 sums.
TILES = (
    *(Tile(rows=192, columns=columns, waves_down=12) for columns in (128, 192)),
    *(Tile(rows=128, columns=columns, waves_down=8) for columns in (128, 160, 192, 256)),
    *(Tile(rows=256, columns=columns, waves_down=8) for columns in (16, 32, 64, 128)),
    Tile(rows=64, columns=192, waves_down=4),
    *(Tile(rows=64, columns=columns, waves_down=4, resident=2) for columns in (64, 128, 256)),
    Tile(rows=128, columns=64, waves_down=4, resident=2),
)


def multiplied_terms(depth: int) -> int:
    """With those that fill up the last step."""
    return round_up(depth, BOX if depth > BOX else _SLICE)


def block(tile: Tile, stage_bytes: int, depth: int, device: DeviceInfo) -> Block:
    """The block for a tile, with as many stages as fit. No step has more than `depth` terms."""
    room = (device.shared_bytes + _RESERVED_BYTES) // tile.resident - _RESERVED_BYTES
    epilogue_buffers, stage = tile.waves_down * _EPILOGUE_BYTES, stage_bytes + _BARRIER_BYTES
    stages = min(_MOST_STAGES, (room - epilogue_buffers) // stage)
    threads = (tile.waves_down + 1) * device.wave
    constants = {
        "THREADS": threads,
        "WARPGROUPS": tile.waves_down // _WARPGROUP_WAVES,
        "STAGES": stages,
        "USED_SLICES": ceil_div(min(depth, BOX), _SLICE),
    }
    return Block(threads, epilogue_buffers + stages * stage, constants)
