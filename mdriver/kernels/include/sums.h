// Several sums carried side by side, and how lanes and blocks add them up. The order is fixed, so results repeat.
#pragma once

#include "portable.h"

template <u32 N> struct Sums {
    float of[N];

    DEVICE void operator+=(const Sums& other) {
        UNROLL for (u32 i = 0; i < N; ++i) of[i] += other.of[i];
    }
};

// The total over WIDTH / STRIDE lanes, STRIDE apart, in each aligned run of WIDTH lanes. All of them get it.
template <u32 WIDTH, u32 STRIDE = 1, u32 N> DEVICE Sums<N> add_across_lanes(Sums<N> sums) {
    UNROLL for (u32 mask = STRIDE; mask < WIDTH; mask *= 2)
        UNROLL for (float& sum : sums.of) sum += shuffle_xor(sum, mask);
    return sums;
}

// Where the BLOCKS blocks that share a sum leave their parts of it: N * BLOCKS words, zero before the first launch.
//
// The lowest bit of each word is a stamp that flips with every launch. So a word is its own ready flag, which takes one
// trip through memory where a counter and fences take three, and nothing has to be cleared between launches.
// A block that collects waits for the others, so the whole team must fit on the device at once.
template <u32 N, u32 BLOCKS> class Mailbox {
    static constexpr u64 PATIENCE_NS = 20'000'000'000;
    u32* words;
    u32 rank, stamp;

public:
    // Construct it early: it reads the block's last stamp from memory.
    DEVICE Mailbox(u32* words, u32 rank) : words(words), rank(rank), stamp(BLOCKS > 1 ? load_relaxed(words + rank) : 0) {}

    DEVICE void post(const Sums<N>& part) const {
        UNROLL for (u32 i = 0; i < N; ++i) store_relaxed(words + i * BLOCKS + rank, (bit_cast<u32>(part.of[i]) & ~1u) | (~stamp & 1));
    }

    // The sum of the parts first, first + STRIDE, ...
    template <u32 STRIDE> DEVICE Sums<N> collect(u32 first) const {
        for (u64 deadline = 0;; pause()) {
            Sums<N> total = {};
            u32 all_new = 1;
            UNROLL for (u32 turn = 0; turn < BLOCKS; turn += STRIDE) {
                if (first + turn >= BLOCKS) continue;
                UNROLL for (u32 i = 0; i < N; ++i) {
                    const u32 word = load_relaxed(words + i * BLOCKS + first + turn);
                    all_new &= word ^ stamp;
                    total.of[i] += bit_cast<float>(word & ~1u);
                }
            }
            if (all_new) return total;
            if (!deadline) deadline = clock_ns() + PATIENCE_NS;
            else if (clock_ns() > deadline) trap();
        }
    }
};
