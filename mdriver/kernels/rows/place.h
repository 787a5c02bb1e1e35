// Which rows and columns a thread has. tiling.py chooses the constants.
//
//   TYPE              of the tensors
//   LENGTH, PITCH     a tensor is [outer][LENGTH][PITCH], and a row runs along the middle axis
//   VEC, HELD         of each row, a thread holds HELD packs of VEC adjacent elements
//   LANES             threads of a block that share a row: a power of two, or a multiple of the wave
//   THREADS           so a block takes a tile of THREADS / LANES rows at a time
//   TEAM, SLICE       blocks that share a tile, and the columns that each takes; the last may get fewer
//
// A thread keeps its columns from tile to tile, so weights and their gradients can stay in its registers.
#pragma once

#include "pack.h"

constexpr u32 TILE_ROWS = THREADS / LANES;
constexpr u32 LAST_SLICE = LENGTH - u64(TEAM - 1) * SLICE;

// Adjacent threads take adjacent memory: that is along a row, unless rows are strided.
constexpr bool STRIDED = PITCH > 1;
constexpr u32 ADJACENT = STRIDED ? TILE_ROWS : LANES, ADJACENT_IN_WAVE = ADJACENT < WAVE ? ADJACENT : WAVE;
constexpr u32 WAVE_LANES = STRIDED ? WAVE / ADJACENT_IN_WAVE : ADJACENT_IN_WAVE;  // of one row
constexpr u32 WAVE_ROWS = WAVE / WAVE_LANES;

using Column = Choose<(LENGTH < 1ull << 31), u32, u64>;
using Vector = Pack<TYPE, VEC>;

// One of a thread's elements in a row.
struct Cell {
    u32 pack, element;
};

// Something that a thread has for each of its columns.
struct Held {
    Vector packs[HELD];

    DEVICE float operator[](Cell at) const { return packs[at.pack][at.element]; }

    DEVICE void keep_packed() {
        if constexpr (sizeof(TYPE) < 4 && VEC > 1) UNROLL for (Vector& pack : packs) pack.keep_packed();
    }
};

// The sizes that a kernel is not compiled for.
struct Extent {
    u64 rows, teams;
};

struct Place : Extent {
    const u32 thread = thread_index();
    const u32 tile_row = TILE_ROWS == 1 ? 0 : STRIDED ? thread % TILE_ROWS : thread / LANES;
    const u32 lane = STRIDED ? thread / TILE_ROWS : thread % LANES;
    const u32 team = block_index() / TEAM, rank = block_index() % TEAM;

    DEVICE explicit Place(Extent extent) : Extent(extent) {}

    DEVICE u64 row(u64 tile) const { return tile * TILE_ROWS + tile_row; }
    DEVICE bool has_tile(u64 tile) const { return tile * TILE_ROWS < rows; }

    DEVICE Column first_column() const { return Column(rank) * SLICE; }
    DEVICE u32 in_slice(u32 pack) const { return (pack * LANES + lane) * VEC; }
    DEVICE Column column(u32 pack) const { return first_column() + in_slice(pack); }
    DEVICE u32 columns() const { return rank == TEAM - 1 ? LAST_SLICE : SLICE; }
    DEVICE bool has(u32 pack) const { return (pack + 1) * LANES * VEC <= LAST_SLICE || in_slice(pack) < columns(); }
    DEVICE Column column_within(u32 pack) const { return has(pack) ? column(pack) : 0; }

    static DEVICE u64 start_of(u64 row) { return row / PITCH * (u64(LENGTH) * PITCH) + row % PITCH; }
    DEVICE u64 offset(u64 row, u32 pack) const {
        return start_of(row) + u64(column(0)) * PITCH + u64(pack) * LANES * VEC * PITCH;  // the last is a constant
    }

    // From address(pack). What lies beyond the row's end, or is not `wanted`, reads as zero.
    template <class Address> DEVICE Held load(bool wanted, Address address) const {
        Held held = {};
        UNROLL for (u32 pack = 0; pack < HELD; ++pack)
            if (wanted && has(pack)) held.packs[pack] = Vector::load(address(pack));
        return held;
    }
};
