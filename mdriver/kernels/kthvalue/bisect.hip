// For rows that fit a wave's registers: LANES lanes have HELD keys each, and settle the k-th a bit at a time.
#include "keys.h"
#include "sums.h"

KERNEL(THREADS) kthvalue_bisect(const T* x, T* y, int64* indices, u32 k, u64 rows) {
    const u64 number = (u64(block_index()) * THREADS + thread_index()) / LANES;
    const Row row(x, number < rows ? number : rows - 1);
    const auto position = [](u32 i) { return i * LANES + thread_index() % LANES; };
    u32 keys[HELD];
    UNROLL for (u32 i = 0; i < HELD; ++i) keys[i] = position(i) < LENGTH ? key_of(row[position(i)]) : LAST_KEY;

    u32 kth = 0;  // grows into the greatest key that has fewer than k below it
    NO_UNROLL for (u32 bit = 1u << (BITS - 1); bit; bit /= 2) {
        u32 below = 0;
        UNROLL for (u32 key : keys) below += key < (kth | bit);
        if (reduce_across_lanes<LANES>(below, [](u32 a, u32 b) { return a + b; }) < k) kth |= bit;
    }

    u32 first = LENGTH;
    UNROLL for (u32 i = HELD; i-- > 0;) first = keys[i] == kth ? position(i) : first;
    first = reduce_across_lanes<LANES>(first, [](u32 a, u32 b) { return a < b ? a : b; });
    if (number < rows && thread_index() % LANES == 0) row.select(first, y, indices);
}
