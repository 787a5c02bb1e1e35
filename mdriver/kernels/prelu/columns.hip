// Backward, for channels whose planes are short. A thread leaves a partial sum for each VEC of its columns.
#include "../lib/elementwise/columns.h"
#include "formula.h"

KERNEL(THREADS) prelu_backward_columns(const T* x, const T* w, const T* dy, T* dx, float* partials) {
    const Columns columns = own_columns();
    if (columns.first >= ROW) return;
    const auto slopes = slopes_of(columns, w);
    float dw[RUN / VEC] = {};
    down_the_rows(columns, {x, dy}, [&](Columns share, const auto& inputs) {
        const auto &xs = inputs[0], &dys = inputs[1];
        share.write(dx, [&](u32 i) { return leak(dys[i], xs[i], slopes.of[i]); });
        UNROLL for (u32 i = 0; i < RUN; ++i) dw[i / VEC] += term_of_dw(xs[i], dys[i]);
    });
    allow_next_launch();
    UNROLL for (u32 i = 0; i < RUN / VEC; ++i) partials[columns.first / VEC + i] = dw[i];
}
