// What AMD and the host have in common for matrix.h: AMD's layouts, and copies by way of registers.
#pragma once

// CDNA's in waves of 64, and RDNA 4's in waves of 32: a lane has one chunk of a line, and adjacent sums of a row.
// On RDNA 3 both halves of the wave hold whole lines, and their sums alternate.
#if defined(__GFX11__)
constexpr u32 SLICE_BYTES = 32, FRAGMENT_WORDS = 8, SUM_RUN = 1;
template <Side> DEVICE Coord fragment_coord(u32 word) { return {lane_index() % TILE, 4 * word}; }
DEVICE Coord sum_coord(u32 i) { return {lane_index() % TILE, 2 * i + lane_index() / TILE}; }
#else
constexpr u32 SLICE_BYTES = WAVE / TILE * CHUNK_BYTES, FRAGMENT_WORDS = 4, SUM_RUN = 4;
template <Side> DEVICE Coord fragment_coord(u32 word) {
    return {lane_index() % TILE, lane_index() / TILE * CHUNK_BYTES + 4 * word};
}
DEVICE Coord sum_coord(u32 i) { return {lane_index() % TILE, lane_index() / TILE * (TILE * TILE / WAVE) + i}; }
#endif

DEVICE u32 fragment_offset(Coord at) { return at.line * SLICE_BYTES + at.along; }

struct Fragment {
    u32 words[FRAGMENT_WORDS];
};

#include "by_lanes.h"

using by_lanes::store_sums;

template <Side SIDE, class Panel> DEVICE Fragment load_fragment(Panel panel, u32 first_line, u32 slice) {
    return by_lanes::load_fragment<SIDE, 4>(panel, first_line, slice);
}

// Stands in for an asynchronous copy, and always passes through L1. It has no branch, so that all of a step's loads are
// in flight together.
template <bool> class ChunkCopy {
public:
    template <class T, class Offset> DEVICE void start(char*, const T* tensor, Offset offset, bool exists) {
        words = *reinterpret_cast<const Words4*>(tensor + (exists ? offset : 0));
        wanted = exists;
    }
    DEVICE void finish(char* target) const { *reinterpret_cast<Words4*>(target) = wanted ? words : Words4{}; }

private:
    Words4 words;
    bool wanted;
};

DEVICE void commit_copies() {}
template <u32> DEVICE void await_copies() {}
