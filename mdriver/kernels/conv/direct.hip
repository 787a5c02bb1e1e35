// The formulas themselves, for any problem and with no workspace.
#include "formulas.h"

KERNEL(THREADS) conv_direct(const TYPE* a, const TYPE* b, Result result, Geometry g, u32 blocks) {
    g.free_scalar_registers();
    g.x.free_scalar_registers<FUSED>(), g.w.free_scalar_registers<FUSED>();  // for the epilogue's arguments
    for_each_index<SHARERS>(result.count, blocks, [&](Offset offset) {
        const Sum sum = sum_at(a, b, g, layout_of_result(g).cell_at(offset));
        if (thread_index() % SHARERS == 0) result.write(offset, sum);
    });
}
