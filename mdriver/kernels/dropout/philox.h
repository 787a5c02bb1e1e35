// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): four random words from a counter and a key.
#pragma once

#include "portable.h"

struct Philox {
    u32 a, b, c = 0, d = 0;

    DEVICE Philox(u64 counter, u64 key) : a(counter), b(counter >> 32) {
        UNROLL for (u32 round = 0; round < 10; ++round) {
            const u64 of_a = u64(a) * 0xD2511F53, of_c = u64(c) * 0xCD9E8D57;
            a = u32(of_c >> 32) ^ b ^ (u32(key) + round * 0x9E3779B9);
            c = u32(of_a >> 32) ^ d ^ (u32(key >> 32) + round * 0xBB67AE85);
            b = of_c, d = of_a;
        }
    }

    DEVICE u32 word(u32 i) const { return i == 0 ? a : i == 1 ? b : i == 2 ? c : d; }
};
