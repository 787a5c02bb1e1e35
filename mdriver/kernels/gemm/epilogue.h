// From the accumulators of the matrix units to the result, whose rows are multiples of RESULT_RUN elements.
#pragma once

#include "../lib/tiles/epilogue.h"
#include "work_tile.h"

using WorkTile = WorkTileInfo<TILE_ROWS, TILE_COLUMNS>;

DEVICE u32 steps_of(const WorkTile& work) { return (work.terms + STEP - 1) / STEP; }

struct Target {
    Offset offset;
    bool exists;
};

// Goes before the main loop, so that the old elements of c are in the cache when write_sums needs them.
DEVICE void prefetch_old(const WorkTile& work, const Result& result, u32 threads) {
    constexpr u32 ROW_LINES = (TILE_COLUMNS + STEP - 1) / STEP;
    if constexpr (OUTPUT_MODE == BLENDED)
        for (u32 line = thread_index(); line < work.rows * ROW_LINES; line += threads)
            if (const u32 column = line % ROW_LINES * STEP; column < work.columns)
                prefetch(result.tensor + Offset(work.corner + line / ROW_LINES * work.pitch + column));
}

// The wave's accumulators begin at `corner` in the work tile, and lie ROW_PITCH rows below each other.
template <u32 ROW_PITCH, u32 DOWN, u32 ACROSS>
DEVICE void write_sums(Accumulator<float> (&sums)[DOWN][ACROSS], Coord corner, const WorkTile& work,
                       const Result& result, EpilogueBuffer& own) {
    const auto row_at = [&](u32 row) {
        return Target{work.corner + (corner.line + row) * work.pitch, corner.line + row < work.rows};
    };
    const auto column_at = [&](u32 column) {
        return Target{corner.along + column, corner.along + column < work.columns};
    };
    if constexpr (OUTPUT_MODE == SCALED && RESULT_RUN > 1) {  // rounded first, they are staged in half the steps
        if (result.alpha != 1)
            UNROLL for (auto& tiles : sums)
                UNROLL for (Accumulator<float>& tile : tiles)
                    UNROLL for (float& sum : tile.of) sum *= result.alpha;
        write_tile<TYPE, RESULT_RUN, ROW_PITCH>(sums, own, row_at, column_at, [&](Target row, Target column, auto run) {
            run.store_global(result.tensor + Offset(row.offset + column.offset));
        });
    } else {
        constexpr u32 RUN = RESULT_RUN < 4 ? RESULT_RUN : 4;
        write_tile<float, RUN, ROW_PITCH>(
            sums, own, row_at, column_at,
            [&](Target row, Target column) { return result.old<RUN>(row.offset + column.offset); },
            [&](Target row, Target column, auto run, auto old) {
                result.write(work.split, row.offset + column.offset, run, old);
            });
    }
}
