#include "share.h"

KERNEL(THREADS) clear(T* target, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) { share.write(target, [](u32) { return 0.0f; }); });
}
