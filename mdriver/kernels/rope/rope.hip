// A thread keeps its cosines and sines in registers for all its samples. Constant: PLANE, the elements of a sample.
#include "../lib/elementwise/columns.h"

// formula(values, cosines, sines, i) gives result i. Its partner is i ^ 1.
template <class Formula> DEVICE void turn(const T* in, const T* cos, const T* sin, T* out, Formula formula) {
    const Columns columns = own_columns();
    if (columns.first >= ROW) return;
    const auto cosines = columns.gather(view<PLANE, 1, 0, 0>(cos)), sines = columns.gather(view<PLANE, 1, 0, 0>(sin));
    down_the_rows(columns, {in}, [&](Columns share, const auto& inputs) {
        share.write(out, [&](u32 i) { return formula(inputs[0], cosines, sines, i); });
    });
}

KERNEL(THREADS) rope_forward(const T* x, const T* cos, const T* sin, T* y) {
    turn(x, cos, sin, y, [](auto& xs, auto& c, auto& s, u32 i) {
        return xs[i] * c[i] + (i % 2 ? 1 : -1) * xs[i ^ 1] * s[i];
    });
}

KERNEL(THREADS) rope_backward(const T* dy, const T* cos, const T* sin, T* dx) {
    turn(dy, cos, sin, dx, [](auto& dys, auto& c, auto& s, u32 i) {
        return dys[i] * c[i] + (i % 2 ? -1 : 1) * dys[i ^ 1] * s[i ^ 1];
    });
}
