// Which rows and columns a thread has. tiling.py chooses the constants.
//
//   TYPE              of the tensors
//   LENGTH, PITCH     a tensor is [outer][LENGTH][PITCH], and a row runs along the middle axis
//   VEC, HELD         of each row, a thread holds HELD packs of VEC adjacent elements
//   LANES             threads of a block that share a row: a power of two, or a multiple of the wave
//   THREADS           so a block takes a tile of THREADS / LANES rows at a time
//   TEAM, SLICE       blocks that share a tile, and the columns that each takes; the last may get fewer
//   PEELED            elements of a row that are in no pack, and are moved one by one
//   PHASE             see totals.h
//
// A thread keeps its columns from tile to tile, so weights and their gradients can stay in its registers. A kernel that
// has none of those can have wide packs in two more cases:
//
// - Where rows are strided, a pack lies across VEC of them. They then count as one row, which has totals for each.
// - Where rows are not aligned, a row's packs begin at its first aligned address. The elements before and after them
//   are peeled off, and go to the first lanes.
#pragma once

#include "pack.h"

enum Phase { ONE_PASS, PARTIAL, APPLY };

constexpr u32 TILE_ROWS = THREADS / LANES;
constexpr u32 LAST_SLICE = LENGTH - PEELED - u64(TEAM - 1) * SLICE;
constexpr u32 PIECES = HELD + (PEELED + LANES - 1) / LANES;  // a thread's packs, and then its peeled elements

// Adjacent threads take adjacent memory: that is along a row, unless rows are strided.
constexpr bool STRIDED = PITCH > 1;
constexpr u32 ACROSS = STRIDED ? VEC : 1, ALONG = VEC / ACROSS;  // the rows and columns in a pack
constexpr u32 ADJACENT = STRIDED ? TILE_ROWS : LANES, ADJACENT_IN_WAVE = ADJACENT < WAVE ? ADJACENT : WAVE;
constexpr u32 WAVE_LANES = STRIDED ? WAVE / ADJACENT_IN_WAVE : ADJACENT_IN_WAVE;  // of one row
constexpr u32 WAVE_ROWS = WAVE / WAVE_LANES;

using Column = Choose<(LENGTH < 1ull << 31), u32, u64>;
using Vector = Pack<TYPE, VEC>;
using Single = Pack<TYPE, 1>;

// One of a thread's elements in a row.
struct Cell {
    u32 pack, element;
};

// Something that a thread has for each of its columns.
struct Held {
    Vector packs[PIECES];

    DEVICE float operator[](Cell at) const { return packs[at.pack][at.element]; }

    DEVICE void keep_packed() {
        if constexpr (sizeof(TYPE) < 4 && VEC > 1)
            UNROLL for (u32 pack = 0; pack < HELD; ++pack) packs[pack].keep_packed();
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
    // The second pass runs backwards, so that it begins with what the first has left in the cache.
    const u32 block = PHASE == APPLY ? u32(teams) * TEAM - 1 - block_index() : block_index();
    const u32 team = block / TEAM, rank = block % TEAM;

    DEVICE explicit Place(Extent extent) : Extent(extent) {}

    DEVICE u64 row(u64 tile) const { return tile * TILE_ROWS + tile_row; }
    DEVICE bool has_tile(u64 tile) const { return tile * TILE_ROWS < rows; }

    DEVICE Column first_column() const { return Column(rank) * SLICE; }
    DEVICE u32 in_slice(u32 pack) const { return (pack * LANES + lane) * ALONG; }
    DEVICE Column column(u32 pack) const { return first_column() + in_slice(pack); }
    DEVICE u32 columns() const { return rank == TEAM - 1 ? LAST_SLICE : SLICE; }
    DEVICE bool has(u32 pack) const {
        if (pack >= HELD) return rank == 0 && peeled_number(pack) < PEELED;
        return (pack + 1) * LANES * ALONG <= LAST_SLICE || in_slice(pack) < columns();
    }
    DEVICE Column column_within(u32 pack) const { return has(pack) ? column(pack) : 0; }

    static DEVICE u64 start_of(u64 row) {
        constexpr u64 SIDE_BY_SIDE = PITCH / ACROSS;
        return row / SIDE_BY_SIDE * (u64(LENGTH) * PITCH) + row % SIDE_BY_SIDE * ACROSS;
    }
    DEVICE u64 offset(u64 row, u32 pack) const {
        const u64 start = start_of(row);
        const u32 ahead = PEELED ? (0 - start) % VEC : 0;  // peeled elements before the first pack
        if (pack >= HELD) return start + peeled_number(pack) + (peeled_number(pack) < ahead ? 0 : LENGTH - PEELED);
        return start + ahead + u64(column(0)) * PITCH + u64(pack) * LANES * ALONG * PITCH;  // the last is a constant
    }

    // Loads each pack from address(pack). What lies beyond the row's end, or is not `wanted`, reads as zero.
    template <class Address> DEVICE Held load(bool wanted, Address address) const {
        Held held = {};
        UNROLL for (u32 pack = 0; pack < HELD; ++pack)
            if (wanted && has(pack)) held.packs[pack] = Vector::load(address(pack));
        UNROLL for (u32 pack = HELD; pack < PIECES; ++pack)
            if (wanted && has(pack)) held.packs[pack].words[0] = Single::load(address(pack)).words[0];
        return held;
    }

private:
    DEVICE u32 peeled_number(u32 pack) const { return (pack - HELD) * LANES + lane; }
};
