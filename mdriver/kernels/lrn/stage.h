// Where strips find a tensor. Lines that allow only narrow accesses pass through shared memory: a block's segments are
// one run of memory all the same, which moves in aligned 16-byte vectors.
//
//   STAGE_VECTORS   room for each input, and for the output
#pragma once

#include "strip.h"

constexpr u32 INPUTS = 1 + BACKWARD;

struct InPlace {
    DEVICE explicit InPlace(u64) {}

    DEVICE const TYPE* input(u32, const TYPE* tensor, Offset offset) const { return tensor + offset; }
    DEVICE TYPE* output(TYPE* tensor, Offset offset) const { return tensor + offset; }
    DEVICE void load(const TYPE* const (&)[INPUTS]) const {}
    DEVICE void store(TYPE*) const {}
};

class Staged {
    static constexpr u32 WIDE = 16 / sizeof(TYPE), MOVES = (STAGE_VECTORS + THREADS - 1) / THREADS;
    using Wide = Pack<TYPE, WIDE>;

    Offset base;                // aligned
    u32 begin, end, input_end;  // of the output's run and of the inputs', counted from `base`

    static DEVICE TYPE* stage(u32 number) {
        return static_cast<TYPE*>(dynamic_shared()) + number * STAGE_VECTORS * WIDE;
    }
    static DEVICE u32 moved(u32 move) { return (move * THREADS + thread_index()) * WIDE; }

public:
    DEVICE explicit Staged(u64 segments) {
        const u64 first = u64(block_index()) * SEGMENTS;
        const Segment top(first), bottom((first + SEGMENTS < segments ? first + SEGMENTS : segments) - 1);
        base = top.start_of(top.first - ABOVE) & -Offset(WIDE);
        begin = top.start_of(top.first) - base;
        end = bottom.start_of(bottom.end) - base;
        input_end = bottom.start_of(bottom.end + BELOW) - base;
    }

    DEVICE const TYPE* input(u32 number, const TYPE*, Offset offset) const {
        return stage(number) + int(offset - base);
    }
    DEVICE TYPE* output(TYPE*, Offset offset) const { return stage(INPUTS) + int(offset - base); }

    // The last vector may pass the tensor's end by a few elements. Being aligned, it stays on the same page.
    DEVICE void load(const TYPE* const (&tensors)[INPUTS]) const {
        Wide vectors[INPUTS][MOVES ? MOVES : 1];
        UNROLL for (u32 number = 0; number < INPUTS; ++number)
            UNROLL for (u32 move = 0; move != MOVES; ++move)
                if (moved(move) < input_end) vectors[number][move] = Wide::load(tensors[number] + base + moved(move));
        UNROLL for (u32 number = 0; number < INPUTS; ++number)
            UNROLL for (u32 move = 0; move != MOVES; ++move)
                if (moved(move) < input_end) vectors[number][move].store(stage(number) + moved(move));
        barrier();
    }

    DEVICE void store(TYPE* tensor) const {
        barrier();
        UNROLL for (u32 move = 0; move != MOVES; ++move)
            if (begin <= moved(move) && moved(move) + WIDE <= end)
                Wide::load(stage(INPUTS) + moved(move)).store_global(tensor + base + moved(move));
        // The vectors at either end are shared with other blocks.
        const u32 at = (thread_index() < WIDE ? begin : end) / WIDE * WIDE + thread_index() % WIDE;
        if (thread_index() < 2 * WIDE && begin <= at && at < end) tensor[base + at] = stage(INPUTS)[at];
    }
};

using Stage = Choose<(SEGMENTS > 0), Staged, InPlace>;
