// Adds a hash of a buffer to `total`. A change of one word always shows, and any other but for one time in 2^32.
#include <hip/hip_runtime.h>

#include "hash.h"

KERNEL(THREADS) digest(const u32* words, u64 bytes, u32 blocks, u32* total) {
    const u64 count = bytes / 4, thread = block_index() * THREADS + thread_index();
    u32 sum = 0;
    for (u64 first = thread * RUN; first < count; first += u64(blocks) * THREADS * RUN) {
        const u32 length = count - first < RUN ? count - first : RUN, key = random_bits(0, first);
        for (u32 i = 0; i < length; ++i) sum += mix(words[first + i] + key + i * 0x9E3779B9);
    }
    if (thread < bytes % 4) sum += random_bits(reinterpret_cast<const unsigned char*>(words + count)[thread], thread);
    if (sum) atomicAdd(total, sum);
}
