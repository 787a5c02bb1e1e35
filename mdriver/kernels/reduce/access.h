// How elements are fetched 16 bytes at a time.
#pragma once

#include "axes.h"
#include "narrow.h"
#include "vector.h"

constexpr u32 V = 16 / sizeof(IN_T);

// Up to V adjacent elements. Unless ALIGNED they may begin anywhere, and are cut from the two vectors that hold them.
class Fetch {
    using Words = Vector<u32, 4>;
    Words low, high;
    u32 skipped;  // bytes

public:
    int wanted;  // may lie outside 0 to V

    DEVICE void start(const IN_T* x, Index first, int count) {
        const u32 ahead = ALIGNED ? 0 : first % V;
        wanted = count, skipped = ahead * sizeof(IN_T), low = high = {};
        if (wanted > 0) low = Words::load(x + (first - ahead));
        if (ahead && wanted > int(V - ahead)) high = Words::load(x + (first - ahead) + V);
    }

    DEVICE Vector<IN_T, V> elements() const {
        // By value: a choice between two places in the array would move it out of the registers.
        const auto choose = [](bool skips, u32 later, u32 own) { return skips ? later : own; };
        u32 words[8];
        UNROLL for (u32 i = 0; i < 4; ++i) words[i] = low.of[i], words[i + 4] = high.of[i];
        UNROLL for (u32 i = 0; i < 6; ++i) words[i] = choose(skipped & 8, words[i + 2], words[i]);
        UNROLL for (u32 i = 0; i < 5; ++i) words[i] = choose(skipped & 4, words[i + 1], words[i]);
        Words cut;
        UNROLL for (u32 i = 0; i < 4; ++i) cut.of[i] = (u64(words[i + 1]) << 32 | words[i]) >> (skipped & 2) * 8;
        return bit_cast<Vector<IN_T, V>>(cut);
    }
};
