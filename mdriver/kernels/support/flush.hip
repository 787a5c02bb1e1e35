// Empties the caches by reading a larger buffer. Writing it would leave dirty lines for the timed work to pay for.
#include "pack.h"

KERNEL(THREADS) flush(fp32* zeros) {
    u32 seen = 0;
    UNROLL for (u32 step = 0; step < STEPS; ++step) {
        const u64 vector = (u64(block_index()) * STEPS + step) * THREADS + thread_index();
        for (u32 word : Pack<fp32, 4>::load(zeros + 4 * vector).words) seen |= word;
    }
    if (seen) zeros[0] = {0.0f};  // never, but it keeps the loads
}
