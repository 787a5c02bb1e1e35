// How the blocks of a team hand each round's values to each other: through a ring of SLOTS slots in global memory.
//
// A word of 0 has not arrived yet, and a true 0 is sent as -0. So a value needs no flag and no fence, and takes one
// trip through memory. A slot holds tiles of 16 samples by one slice of terms, with each lane's fragment in one piece.
#pragma once

#include "matrix.h"

template <u32 SLOT_WORDS> class Exchange {
public:
    // `ring` may point into the first slot. Words then count from there.
    DEVICE explicit Exchange(u32* ring) : ring(ring) {}

    DEVICE void send(u32 round, u64 word, u32 bits) const {
        store_relaxed(slot(round) + word, bits ? bits : MINUS_ZERO);
    }

    // Once this block has all words of the round before this one, every block is done with the round before that.
    DEVICE void free(u32 round, u64 word) const { store_relaxed(slot(round + SLOTS - 2) + word, 0); }

    // A freed word must be seen as 0 before it is awaited again. Both its writer and its reader pass a fence meanwhile.
    DEVICE void end_round(u32 round) const {
        constexpr u32 PERIOD = SLOTS / 2 - 1;
        if (round % PERIOD == PERIOD - 1) fence();
    }

    // It may be incomplete.
    DEVICE Fragment request(u32 round, u64 word) const {
        struct { Words4 of[sizeof(Fragment) / sizeof(Words4)]; } pieces;
        UNROLL for (u32 i = 0; i < sizeof(Fragment) / sizeof(Words4); ++i)
            pieces.of[i] = load_relaxed(reinterpret_cast<const Words4*>(slot(round) + word) + i);
        return bit_cast<Fragment>(pieces);
    }

    static DEVICE bool is_complete(const Fragment& fragment) {
        u32 least = ~0u;
        UNROLL for (u32 word : fragment.words) least = word < least ? word : least;
        return least;
    }

private:
    static constexpr u32 MINUS_ZERO = 1u << 31;
    u32* const ring;

    DEVICE u32* slot(u32 round) const { return ring + round % SLOTS * SLOT_WORDS; }
};
