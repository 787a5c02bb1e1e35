// The formula itself, with a thread for each element. It takes any size, and wastes nothing on tiny matrices.
#include "work_tile.h"

KERNEL(THREADS) gemm_direct(Operand a, Operand b, Result result, Schedule s, u32 blocks) {
    const Offset first = block_index() * THREADS + thread_index();
    for (Offset offset = first; offset < Offset(result.count); offset += blocks * THREADS) {
        const Offset column = offset % Offset(s.columns), row = offset / Offset(s.columns) % Offset(s.rows);
        const Offset batch = offset / Offset(s.columns) / Offset(s.rows);
        const TYPE *of_a = a.at<A_K_MAJOR>(batch, row, 0), *of_b = b.at<B_K_MAJOR>(batch, column, 0);
        float total = 0;
        for (Offset term = 0; term < Offset(s.depth);) {  // in splits, so that rounding does not pile up
            float sum = 0;
            const Offset end = Offset(s.depth) - term < s.split_terms ? s.depth : term + s.split_terms;
            for (; term < end; ++term) {
                const float factor = of_a[a.offset_of<A_K_MAJOR>(0, term)];
                sum = math::fma(factor, of_b[b.offset_of<B_K_MAJOR>(0, term)], sum);
            }
            total += sum;
        }
        result.write(offset, Vector<float, 1>{{total}});
    }
}
