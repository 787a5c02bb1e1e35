// With xhat = (x - mean) * rstd from the stored statistics, and g = dy * w:
//
//   dx = rstd * (g - mean(g) - xhat * mean(g * xhat))    along each row; without CENTRED, mean and mean(g) drop out
//   dw = sum(dy * xhat), db = sum(dy)                    down each column; here, each team's part of them
#include "../rows/columns.h"
#include "../rows/rows.h"

KERNEL_RESIDENT(THREADS, RESIDENT) norm_backward(
    const TYPE* x, const TYPE* dy, const TYPE* w, const TYPE* means,
    const TYPE* rstds, TYPE* dx, float* dw_parts, float* db_parts, void* workspace, Extent extent) {
    const Place place(extent);
    const PerColumn weight(place, w, AFFINE);
    ColumnSums dw, db;
    for_each_row<1 + CENTRED>(place, workspace, first<2>(x, dy), first<1 + CENTRED>(rstds, means), [&](auto& row) {
        const float rstd = row.scalars[0], mean = CENTRED ? row.scalars[CENTRED] : 0;
        const auto xhat = [&](Cell at) { return (row.inputs[0][at] - mean) * rstd; };
        const auto dy = [&](Cell at) { return row.inputs[1][at]; };
        const auto g = [&](Cell at) { return AFFINE ? dy(at) * weight[at] : dy(at); };

        dw.add([&](Cell at) { return dy(at) * xhat(at); });
        if (CENTRED) db.add(dy);
        const auto means = row.mean([&](Cell at) {
            Sums<1 + CENTRED> terms = {g(at) * xhat(at)};
            if (CENTRED) terms.of[CENTRED] = g(at);
            return terms;
        });
        const float mean_g_xhat = means.of[0], mean_g = CENTRED ? means.of[CENTRED] : 0;
        row.write(dx, [&](Cell at) { return rstd * (g(at) - mean_g - xhat(at) * mean_g_xhat); });
    });
    dw.store(place, dw_parts);
    if (CENTRED) db.store(place, db_parts);
}
