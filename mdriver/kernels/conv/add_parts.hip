// Adds up the partial sums of split-K, and writes the result.
#include "../lib/tiles/split_k.h"
#include "mender.h"

KERNEL(THREADS) conv_add_parts(Result result, GRID_CONSTANT Mender mender, u32 splits, u32 sharers, u32 blocks) {
    reduce_splits<Offset>(result, splits, sharers, blocks, [&](Offset offset, Run sums, bool is_own) {
        if (is_own) result.write(offset, sums, result.old<RUN>(offset));
        u32 spoilt = 0;
        UNROLL for (u32 i = 0; i < RUN; ++i) spoilt |= is_nan(sums.of[i]) << i;
        mender.write(result, offset, is_own ? spoilt : 0);
    });
}
