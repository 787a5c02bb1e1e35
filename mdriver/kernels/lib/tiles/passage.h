// From a wave's sums towards the result. They pass through 16 rows of shared memory that are the wave's own, so that
// global memory gets whole rows, and no wave waits for another.
#pragma once

#include "stage.h"

struct WaveRows {
    char rows[TILE][ROW_BYTES];
};

// The sums lie ROW_PITCH rows below each other, and pass as elements of the type Passing, RUN of them for each lane.
// `row_at` and `column_at` take a distance from the first sum, and give a place of the caller's with a member `exists`.
// Where both do, it calls write(row, column, run, fetch(row, column)). Several fetches are under way together.
template <class Passing, u32 RUN, u32 ROW_PITCH, u32 DOWN, u32 ACROSS, class RowAt, class ColumnAt, class Fetch,
          class Write>
DEVICE void hand_out(const SumTile<Sum> (&sums)[DOWN][ACROSS], WaveRows& own, RowAt row_at, ColumnAt column_at,
                     Fetch fetch, Write write) {
    using Run = Vector<Passing, RUN>;
    constexpr u32 TILES_AT_ONCE = ROW_BYTES / sizeof(Passing) / TILE;
    constexpr u32 ROW_RUNS = ROW_BYTES / sizeof(Run), ROWS_AT_ONCE = WAVE / ROW_RUNS, TURNS = TILE / ROWS_AT_ONCE;
    const SwizzledRows passage = {own.rows[0]};
    const u32 own_row = lane_index() / ROW_RUNS, own_byte = lane_index() % ROW_RUNS * sizeof(Run);
    UNROLL for (u32 down = 0; down < DOWN; ++down) {
        decltype(row_at(0)) rows[TURNS];
        UNROLL for (u32 turn = 0; turn < TURNS; ++turn)
            rows[turn] = row_at(down * ROW_PITCH + turn * ROWS_AT_ONCE + own_row);
        UNROLL for (u32 first = 0; first < ACROSS; first += TILES_AT_ONCE) {
            UNROLL for (u32 tile = 0; tile < TILES_AT_ONCE; ++tile)
                if (first + tile < ACROSS) store_sums<Passing>(sums[down][first + tile], passage, tile * TILE);
            wave_barrier();
            Run runs[TURNS];
            UNROLL for (u32 turn = 0; turn < TURNS; ++turn)
                runs[turn] = Run::load(passage.at(turn * ROWS_AT_ONCE + own_row, own_byte));
            wave_barrier();
            const u32 own_column = first * TILE + own_byte / sizeof(Passing);
            const auto column = column_at(own_column);
            const auto exists = [&](u32 turn) {
                return rows[turn].exists & column.exists & (own_column < ACROSS * TILE);
            };
            decltype(fetch(rows[0], column)) fetched[TURNS] = {};
            UNROLL for (u32 turn = 0; turn < TURNS; ++turn)
                if (exists(turn)) fetched[turn] = fetch(rows[turn], column);
            UNROLL for (u32 turn = 0; turn < TURNS; ++turn)
                if (exists(turn)) write(rows[turn], column, runs[turn], fetched[turn]);
        }
    }
}

// The same for write(row, column, run).
template <class Passing, u32 RUN, u32 ROW_PITCH, class Sums, class RowAt, class ColumnAt, class Write>
DEVICE void hand_out(const Sums& sums, WaveRows& own, RowAt row_at, ColumnAt column_at, Write write) {
    hand_out<Passing, RUN, ROW_PITCH>(sums, own, row_at, column_at, [](auto, auto) { return 0; },
                                      [&](auto row, auto column, auto run, int) { write(row, column, run); });
}
