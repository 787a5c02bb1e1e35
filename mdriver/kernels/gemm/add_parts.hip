// Finishes split sums.
#include "../lib/tiles/parts.h"
#include "result.h"

KERNEL(THREADS) gemm_add_parts(Result result, u32 parts, u32 sharers, u32 blocks) {
    add_parts<Offset>(result, parts, sharers, blocks);
}
