// A thread fills RUN adjacent elements. It finds their channels first, a few at a time, so that the rest vectorises.
#include "distribution.h"

constexpr u32 AT_ONCE = RUN < 64 ? RUN : 64;

KERNEL(THREADS) fill(TYPE* __restrict__ tensor, u64 start, u64 end, Distribution d) {
    const u64 first = start + (u64(block_index()) * THREADS + thread_index()) * RUN;
    u64 position = first % d.inner, channel = first / d.inner % d.channels;
    u32 level = channel % d.levels;
    for (u64 index = first; index < first + RUN && index < end; index += AT_ONCE) {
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
