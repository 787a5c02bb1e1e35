// A thread fills RUN adjacent elements, a channel at a time.
#include "distribution.h"

KERNEL(THREADS) fill(TYPE* __restrict__ tensor, u64 start, u64 end, Distribution d) {
    u64 index = start + (u64(block_index()) * THREADS + thread_index()) * RUN;
    if (index + RUN < end) end = index + RUN;
    for (u64 channel = index / d.inner % d.channels, left = d.inner - index % d.inner; index < end; left = d.inner) {
        const Channel own(d, channel);
        for (const u64 stop = left < end - index ? index + left : end; index < stop; ++index)
            tensor[index] = element_of(d, index, own);
        channel = channel + 1 == d.channels ? 0 : channel + 1;
    }
}
