// The epilogue, from a wave's accumulators to the result. They are staged in 16 rows of shared memory that are the
// wave's own, so that stores to global memory are coalesced, and no wave waits for another.
#pragma once

#include "stage.h"

struct EpilogueBuffer {
    char rows[TILE][ROW_BYTES];
};

// The accumulators lie ROW_PITCH rows below each other. They are staged as the type Staged, and a lane writes RUN at
// once. `row_at` and `column_at` take a distance from the first sum, and return a position with a member `exists`.
// Where both exist, it calls write(row, column, run, fetch(row, column)). Several fetches are in flight together.
template <class Staged, u32 RUN, u32 ROW_PITCH, u32 DOWN, u32 ACROSS, class RowAt, class ColumnAt, class Fetch,
          class Write>
DEVICE void write_tile(const Accumulator<Sum> (&sums)[DOWN][ACROSS], EpilogueBuffer& own, RowAt row_at,
                       ColumnAt column_at, Fetch fetch, Write write) {
    using Run = Vector<Staged, RUN>;
    constexpr u32 TILES_AT_ONCE = ROW_BYTES / sizeof(Staged) / TILE;
    constexpr u32 ROW_RUNS = ROW_BYTES / sizeof(Run), ROWS_AT_ONCE = WAVE / ROW_RUNS, ITERS = TILE / ROWS_AT_ONCE;
    const SwizzledRows buffer = {own.rows[0]};
    const u32 own_row = lane_index() / ROW_RUNS, own_byte = lane_index() % ROW_RUNS * sizeof(Run);
    UNROLL for (u32 down = 0; down < DOWN; ++down) {
        decltype(row_at(0)) rows[ITERS];
        UNROLL for (u32 iter = 0; iter < ITERS; ++iter)
            rows[iter] = row_at(down * ROW_PITCH + iter * ROWS_AT_ONCE + own_row);
        UNROLL for (u32 first = 0; first < ACROSS; first += TILES_AT_ONCE) {
            UNROLL for (u32 tile = 0; tile < TILES_AT_ONCE; ++tile)
                if (first + tile < ACROSS) store_sums<Staged>(sums[down][first + tile], buffer, tile * TILE);
            wave_barrier();
            Run runs[ITERS];
            UNROLL for (u32 iter = 0; iter < ITERS; ++iter)
                runs[iter] = Run::load(buffer.at(iter * ROWS_AT_ONCE + own_row, own_byte));
            wave_barrier();
            const u32 own_column = first * TILE + own_byte / sizeof(Staged);
            const auto column = column_at(own_column);
            const auto exists = [&](u32 iter) {
                return rows[iter].exists & column.exists & (own_column < ACROSS * TILE);
            };
            decltype(fetch(rows[0], column)) fetched[ITERS] = {};
            UNROLL for (u32 iter = 0; iter < ITERS; ++iter)
                if (exists(iter)) fetched[iter] = fetch(rows[iter], column);
            UNROLL for (u32 iter = 0; iter < ITERS; ++iter)
                if (exists(iter)) write(rows[iter], column, runs[iter], fetched[iter]);
        }
    }
}

// The same for write(row, column, run).
template <class Staged, u32 RUN, u32 ROW_PITCH, class Sums, class RowAt, class ColumnAt, class Write>
DEVICE void write_tile(const Sums& sums, EpilogueBuffer& own, RowAt row_at, ColumnAt column_at, Write write) {
    write_tile<Staged, RUN, ROW_PITCH>(sums, own, row_at, column_at, [](auto, auto) { return 0; },
                                       [&](auto row, auto column, auto run, int) { write(row, column, run); });
}
