// A range of a tensor that passes through shared memory, so that it moves in aligned vectors wherever it begins.
#pragma once

#include "pack.h"

using T = TYPE;

template <u32 MOST> class Stage {
    static constexpr u32 WIDE = 16 / sizeof(T), VECTORS = (MOST + 2 * WIDE - 2) / WIDE;
    static constexpr u32 MOVES = (VECTORS + THREADS - 1) / THREADS;
    using Wide = Pack<T, WIDE>;

public:
    struct Shared {
        alignas(16) T elements[VECTORS * WIDE];
    };

    // Starts the loads. The last vector may pass the tensor's end, but being aligned, it stays on the same page.
    DEVICE Stage(Shared& shared, const T* tensor, u64 first, u32 count)
        : elements(shared.elements), base(first / WIDE * WIDE), begin(first % WIDE), end(count ? begin + count : 0) {
        UNROLL for (u32 move = 0; move < MOVES; ++move)
            if (moved(move) < end) loading[move] = Wide::load(tensor + base + moved(move));
    }

    // A barrier must follow this, and another must precede `store`.
    DEVICE void receive() const {
        UNROLL for (u32 move = 0; move < MOVES; ++move)
            if (moved(move) < end) loading[move].store(elements + moved(move));
    }

    DEVICE T& operator[](u32 i) const { return elements[begin + i]; }

    // To the same range of another tensor. The vectors at its ends are shared with other blocks.
    DEVICE void store(T* tensor) const {
        UNROLL for (u32 move = 0; move < MOVES; ++move)
            if (is_whole(moved(move))) Wide::load(elements + moved(move)).store_global(tensor + base + moved(move));
        const u32 at = thread_index() < WIDE ? thread_index() : end / WIDE * WIDE + thread_index() - WIDE;
        if (begin <= at && at < end && !is_whole(at / WIDE * WIDE)) tensor[base + at] = elements[at];
    }

private:
    T* const elements;
    const u64 base;
    const u32 begin, end;
    Wide loading[MOVES] = {};

    static DEVICE u32 moved(u32 move) { return (move * THREADS + thread_index()) * WIDE; }
    DEVICE bool is_whole(u32 first) const { return begin <= first && first + WIDE <= end; }
};
