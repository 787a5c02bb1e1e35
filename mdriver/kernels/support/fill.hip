// A thread fills RUN adjacent elements. It finds their channels first, a few at a time, so that the rest vectorises.
#include "distribution.h"

constexpr u32 AT_ONCE = RUN < 64 ? RUN : 64;

DEVICE bool is_plain(const Distribution& d) {
    return !(d.rare_below | d.nan_below | d.zero_below | d.whole) && d.subnormal_share == 0;
}

// The usual data, within one channel. With so much known, the long runs of the cpu back end fill four times as fast.
DEVICE void fill_plainly(TYPE* tensor, u64 first, Distribution d, u64 channel, float size) {
    d.rare_below = d.nan_below = d.zero_below = d.whole = d.subnormal_share = 0;
    for (u32 i = 0; i < AT_ONCE; ++i) tensor[first + i] = element_of(d, first + i, channel, size);
}

KERNEL(THREADS) fill(TYPE* __restrict__ tensor, u64 start, u64 end, Distribution d) {
    const u64 first = start + (u64(block_index()) * THREADS + thread_index()) * RUN;
    u64 position = first % d.inner, channel = first / d.inner % d.channels;
    u32 level = channel % d.levels;
    for (u64 index = first; index < first + RUN && index < end; index += AT_ONCE) {
        if (RUN > AT_ONCE && is_plain(d) && position + AT_ONCE < d.inner && index + AT_ONCE <= end) {
            fill_plainly(tensor, index, d, channel, d.ladder[level]);
            position += AT_ONCE;
            continue;
        }
        u64 channels[AT_ONCE];
        float sizes[AT_ONCE];
        for (u32 i = 0; i < AT_ONCE; ++i) {
            channels[i] = channel, sizes[i] = d.ladder[level];
            if (++position < d.inner) continue;
            position = 0, level = level + 1 == d.levels ? 0 : level + 1;
            if (++channel == d.channels) channel = level = 0;
        }
        TYPE elements[AT_ONCE];
        for (u32 i = 0; i < AT_ONCE; ++i) elements[i] = element_of(d, index + i, channels[i], sizes[i]);
        const u32 count = end - index < AT_ONCE ? end - index : AT_ONCE;
        for (u32 i = 0; i < count; ++i) tensor[index + i] = elements[i];
    }
}
