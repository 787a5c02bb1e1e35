// Finishes sums that blocks have left in parts. The order is fixed, so results repeat.
#include "arithmetic.h"

KERNEL(THREADS) conv_add_parts(Result result, u32 parts, u32 blocks) {
    for_each_index(result.count, blocks, [&](Offset offset) {
        Sum total = 0;
        _Pragma("unroll 8") for (u32 part = 0; part < parts; ++part) total += result.parts[part * result.count + offset];
        result.write(offset, total);
    });
}
