// Adds up the partial sums of split-K, and writes the result.
#include "../lib/tiles/split_k.h"
#include "result.h"

KERNEL(THREADS) gemm_add_parts(Result result, u32 splits, u32 sharers, u32 blocks) {
    reduce_splits<Offset>(result, splits, sharers, blocks, [&](Offset offset, Run sums, bool is_own) {
        if (is_own) result.write(offset, sums);
    });
}
