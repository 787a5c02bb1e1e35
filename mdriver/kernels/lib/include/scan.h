// Prefix sums of counts.
#pragma once

#include "sums.h"

// The sum over the block's earlier threads. Every thread calls it.
template <u32 BLOCK_THREADS> DEVICE u32 exclusive_scan(u32 count) {
    __shared__ u32 of_wave[BLOCK_THREADS / WAVE];
    u32 before = 0;
    UNROLL for (u32 mask = 1; mask < WAVE; mask *= 2) {
        const u32 others = shuffled(count, mask);
        count += others, before += lane_index() & mask ? others : 0;
    }
    if (lane_index() == 0) of_wave[thread_index() / WAVE] = count;
    barrier();
    for (u32 wave = 0; wave < thread_index() / WAVE; ++wave) before += of_wave[wave];
    barrier();
    return before;
}
