// For the part of dx that slices leave out.
#include "../lib/elementwise/share.h"

KERNEL(THREADS) clear(T* dx, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) { share.write(dx, [](u32) { return 0.0f; }); });
}
