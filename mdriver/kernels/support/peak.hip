// Nothing but independent fused multiply-adds: the device's fp32 rate.
#include "portable.h"

KERNEL(THREADS) peak(float* sink, float factor, u32 rounds) {
    float chains[CHAINS], total = 0;
    UNROLL for (u32 i = 0; i < CHAINS; ++i) chains[i] = thread_index() + i;
    for (u32 round = 0; round < rounds; ++round)
        UNROLL for (float& chain : chains) chain = math::fma(chain, factor, factor);
    UNROLL for (float chain : chains) total += chain;
    if (total < 0) *sink = total;  // never, but it keeps the arithmetic
}
