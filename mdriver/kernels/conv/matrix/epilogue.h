// From a wave's sums to the result. They pass through 16 rows of shared memory that are the wave's own, so that global
// memory gets whole rows, and no wave waits for another.
#pragma once

#include "product.h"

// What passes through shared memory, and how many of them a lane writes at once.
using Passing = Choose<ENDING == FINISHED, RESULT_T, Sum>;
constexpr u32 RUN = INTO_PLANES && PLANE_RUN * sizeof(Passing) < CHUNK_BYTES ? PLANE_RUN : CHUNK_BYTES / sizeof(Passing);
using Run = Vector<Passing, RUN>;

struct WaveRows {
    char rows[TILE][ROW_BYTES];
};

DEVICE void write_run(const Result& result, u32 part, Offset offset, Run run) {
#if ENDING == FINISHED
    run.store_global(result.tensor + offset);
#elif ENDING == BLENDED
    result.write(offset, run);
#else
    run.store_global(result.parts + part * result.count + offset);
#endif
}

// The wave's sums begin at that row and column of the job's tile, and lie ROW_PITCH rows below each other.
template <u32 ROW_PITCH, u32 DOWN, u32 ACROSS>
DEVICE void write_sums(const SumTile<Sum> (&sums)[DOWN][ACROSS], Spot corner, const Job& job, const Result& result,
                       WaveRows& own) {
    constexpr u32 TILES_AT_ONCE = ROW_BYTES / sizeof(Passing) / TILE;
    constexpr u32 ROW_RUNS = ROW_BYTES / sizeof(Run), ROWS_AT_ONCE = WAVE / ROW_RUNS;
    const SwizzledRows passage = {own.rows[0]};
    const u32 own_row = lane_index() / ROW_RUNS, own_byte = lane_index() % ROW_RUNS * sizeof(Run);
    UNROLL for (u32 down = 0; down < DOWN; ++down) {
        Target rows[TILE / ROWS_AT_ONCE];
        UNROLL for (u32 turn = 0; turn < TILE / ROWS_AT_ONCE; ++turn)
            rows[turn] = job.target_of_row(corner.line + down * ROW_PITCH + turn * ROWS_AT_ONCE + own_row);
        UNROLL for (u32 first = 0; first < ACROSS; first += TILES_AT_ONCE) {
            UNROLL for (u32 tile = 0; tile < TILES_AT_ONCE; ++tile)
                if (first + tile < ACROSS) store_sums<Passing>(sums[down][first + tile], passage, tile * TILE);
            wave_barrier();
            Run runs[TILE / ROWS_AT_ONCE];
            UNROLL for (u32 turn = 0; turn < TILE / ROWS_AT_ONCE; ++turn)
                runs[turn] = Run::load(passage.at(turn * ROWS_AT_ONCE + own_row, own_byte));
            wave_barrier();
            const u32 own_column = first * TILE + own_byte / sizeof(Passing);
            const Target column = job.target_of_column(corner.along + own_column);
            UNROLL for (u32 turn = 0; turn < TILE / ROWS_AT_ONCE; ++turn)
                if (rows[turn].exists & column.exists & (own_column < ACROSS * TILE))
                    write_run(result, job.part, rows[turn].offset + column.offset, runs[turn]);
        }
    }
}
