// Several sums carried side by side, and how lanes and blocks add them up. The order is fixed, so results repeat.
#pragma once

#include "pack.h"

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

// Pigeonholes in global memory through which running blocks hand each other sums. They start as zeros, and every hole
// is posted to exactly once in each launch.
//
// The lowest bit of each word is a stamp that flips with every launch. So a word is its own ready flag, which takes one
// trip through memory where a counter and fences take three, and nothing has to be cleared between launches.
// Collecting waits for other blocks, so all that share a mailbox must fit on the device at once.
template <u32 N> class Mailbox {
public:
    using Letter = Pack<fp32, N <= 2 ? 2 : 4>;
    using Hole = typename Letter::Bits;

    // `own` is a hole that only this block posts to. Its last stamp is read here, so construct a mailbox early.
    DEVICE Mailbox(Hole* holes, u32 own, bool used) : holes(holes), old_stamp(used ? read(own).words[0] : 0) {}

    DEVICE void post(u32 hole, const Sums<N>& sums) const {
        Letter letter = {};
        UNROLL for (u32 i = 0; i < N; ++i) letter.words[i] = (bit_cast<u32>(sums.of[i]) & ~1u) | (~old_stamp & 1);
        store_relaxed(holes + hole, bit_cast<Hole>(letter));
    }

    // Of the COUNT holes from `base` on, waits for and adds up every STRIDE-th, beginning with number `first`.
    template <u32 COUNT, u32 STRIDE = 1> DEVICE Sums<N> collect(u32 base, u32 first = 0) const {
        for (u64 deadline = 0;; pause()) {
            Sums<N> total = {};
            u32 all_new = 1;
            UNROLL for (u32 turn = 0; turn < COUNT; turn += STRIDE) {
                if (first + turn >= COUNT) continue;
                const Letter letter = read(base + first + turn);
                UNROLL for (u32 i = 0; i < N; ++i) {
                    all_new &= letter.words[i] ^ old_stamp;
                    total.of[i] += bit_cast<float>(letter.words[i] & ~1u);
                }
            }
            if (all_new) return total;
            if (!deadline) deadline = clock_ns() + PATIENCE_NS;
            else if (clock_ns() > deadline) trap();
        }
    }

private:
    static constexpr u64 PATIENCE_NS = 20'000'000'000;
    Hole* const holes;
    const u32 old_stamp;

    DEVICE Letter read(u32 hole) const { return bit_cast<Letter>(load_relaxed(holes + hole)); }
};
