// `scale` is 1 / (1 - p), or 0 where nothing is kept.
#include "../lib/elementwise/share.h"
#include "philox.h"

// Element i is kept if word i % 4 of block i / 4 reaches the threshold, so the mask depends on neither grid nor device.
KERNEL(THREADS) dropout_drawing(
    const T* x, uint8* mask, T* y, float scale, u64 seed, u64 threshold, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        using Own = decltype(share);
        const auto xs = share.read(x);
        typename Own::Bytes keep;
        if constexpr (Own::COUNT == 1) {
            keep[0] = Philox(share.first / 4, seed).word(share.first % 4) >= threshold;
        } else {
            UNROLL for (u32 i = 0; i < Own::COUNT; i += 4) {
                const Philox draws(share.index(i) / 4, seed);
                UNROLL for (u32 j = 0; j < 4; ++j) keep[i + j] = draws.word(j) >= threshold;
            }
        }
        share.write(mask, keep);
        share.write(y, [&](u32 i) { return keep[i] ? xs[i] * scale : 0.0f; });
    });
}

// Backward, and forward with a ready-made mask.
KERNEL(THREADS) dropout_masking(const T* in, const uint8* mask, T* out, float scale, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto values = share.read(in);
        const auto keep = share.read(mask);
        share.write(out, [&](u32 i) { return keep[i] ? values[i] * scale : 0.0f; });
    });
}
