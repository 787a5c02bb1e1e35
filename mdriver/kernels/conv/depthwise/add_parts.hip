// Finishes dw, which has few elements and up to thousands of parts. `sharers` threads divide an element's parts, and
// each has many loads in flight. The order is fixed, so results repeat.
#include "../arithmetic.h"

constexpr u32 AT_ONCE = 16;

KERNEL(THREADS) conv_depthwise_add_parts(Result dw, u32 parts, u32 sharers) {
    __shared__ float totals[THREADS];
    const u32 thread = thread_index(), lanes = THREADS / sharers, element = block_index() * lanes + thread % lanes;
    const u32 count = element < dw.count ? parts : 0;
    await_previous_launch();
    float total = 0;
    for (u32 first = thread / lanes; first < count; first += AT_ONCE * sharers) {
        float terms[AT_ONCE];
        UNROLL for (u32 i = 0, part = first; i < AT_ONCE; ++i, part += sharers)
            terms[i] = part < count ? dw.parts[part * dw.count + element] : 0;
        UNROLL for (float term : terms) total += term;
    }
    totals[thread] = total;
    for (u32 half = THREADS / 2; half >= lanes; half /= 2) {
        barrier();
        if (thread < half) totals[thread] += totals[thread + half];
    }
    if (thread < lanes && count) dw.write(element, totals[thread]);
}
