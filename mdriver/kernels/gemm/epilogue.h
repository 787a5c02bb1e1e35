// From the sums of the matrix units to the result, whose rows are multiples of RESULT_RUN elements.
#pragma once

#include "../lib/tiles/passage.h"
#include "job.h"

using Job = TileJob<TILE_ROWS, TILE_COLUMNS>;

DEVICE u32 steps_of(const Job& job) { return (job.terms + STEP - 1) / STEP; }

struct Target {
    Offset offset;
    bool exists;
};

// Before the main loop, so that the old elements are near when write_sums wants them.
DEVICE void prefetch_old(const Job& job, const Result& result, u32 threads) {
    constexpr u32 ROW_LINES = (TILE_COLUMNS + STEP - 1) / STEP;
    if constexpr (ENDING == BLENDED)
        for (u32 line = thread_index(); line < job.rows * ROW_LINES; line += threads)
            if (const u32 column = line % ROW_LINES * STEP; column < job.columns)
                prefetch(result.tensor + Offset(job.corner + line / ROW_LINES * job.pitch + column));
}

// The wave's sums begin at that row and column of the job's tile, and lie ROW_PITCH rows below each other.
template <u32 ROW_PITCH, u32 DOWN, u32 ACROSS>
DEVICE void write_sums(SumTile<float> (&sums)[DOWN][ACROSS], Spot corner, const Job& job, const Result& result,
                       WaveRows& own) {
    const auto row_at = [&](u32 row) {
        return Target{job.corner + (corner.line + row) * job.pitch, corner.line + row < job.rows};
    };
    const auto column_at = [&](u32 column) {
        return Target{corner.along + column, corner.along + column < job.columns};
    };
    if constexpr (ENDING == SCALED && RESULT_RUN > 1) {  // rounded first, they pass in half the turns
        if (result.alpha != 1)
            UNROLL for (auto& tiles : sums)
                UNROLL for (SumTile<float>& tile : tiles)
                    UNROLL for (float& sum : tile.of) sum *= result.alpha;
        hand_out<TYPE, RESULT_RUN, ROW_PITCH>(sums, own, row_at, column_at, [&](Target row, Target column, auto run) {
            run.store_global(result.tensor + Offset(row.offset + column.offset));
        });
    } else {
        constexpr u32 RUN = RESULT_RUN < 4 ? RESULT_RUN : 4;
        hand_out<float, RUN, ROW_PITCH>(
            sums, own, row_at, column_at,
            [&](Target row, Target column) { return result.old<RUN>(row.offset + column.offset); },
            [&](Target row, Target column, auto run, auto old) {
                result.write(job.part, row.offset + column.offset, run, old);
            });
    }
}
