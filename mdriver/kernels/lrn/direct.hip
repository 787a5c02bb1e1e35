// A thread for each cell, which walks its whole window. It is for windows that a strip's registers cannot hold.
// Backward first leaves each cell's term in the workspace.
#include "formula.h"

struct Axis {
    u64 length, before, after;
};

struct Shape {
    u64 cells, threads;
    Axis lines, columns;

    template <class Visit> DEVICE void for_each_cell(Visit visit) const {
        for (u64 cell = u64(block_index()) * THREADS + thread_index(); cell < cells; cell += threads) visit(cell);
    }

    // Sums value(other) over the cell's window; if `mirrored`, over the cells whose windows hold it.
    template <class Value> DEVICE float sum(u64 cell, bool mirrored, Value value) const {
        const u64 width = columns.length;
        return along(lines, cell / width % lines.length, mirrored, [&](u64 down) {
            const u64 in_line = cell + down * width;
            return along(columns, cell % width, mirrored, [&](u64 right) { return value(in_line + right); });
        });
    }

    DEVICE float squares(const TYPE* x, u64 cell) const {
        return sum(cell, false, [&](u64 other) { return x[other] * x[other]; });
    }

private:
    // Negative distances wrap round, as they are unsigned.
    template <class Value> static DEVICE float along(const Axis& axis, u64 at, bool mirrored, Value value) {
        const u64 before = mirrored ? axis.after : axis.before, after = mirrored ? axis.before : axis.after;
        float total = 0;
        for (u64 other = at > before ? at - before : 0; other <= at + after && other < axis.length; ++other)
            total += value(other - at);
        return total;
    }
};

KERNEL(THREADS) lrn_forward(const TYPE* x, TYPE* y, Formula formula, Shape shape) {
    shape.for_each_cell([&](u64 cell) {
        y[cell] = rounded<TYPE>(formula.normalised(x[cell], formula.s(shape.squares(x, cell))));
    });
}

KERNEL(THREADS) lrn_terms(const TYPE* x, const TYPE* dy, float* terms, Formula formula, Shape shape) {
    shape.for_each_cell([&](u64 cell) {
        const float s = formula.s(shape.squares(x, cell));
        terms[cell] = formula.normalised(dy[cell], s) * formula.weight(x[cell], s);
    });
}

KERNEL(THREADS) lrn_backward(
    const TYPE* x, const TYPE* dy, const float* terms, TYPE* dx, Formula formula, Shape shape) {
    shape.for_each_cell([&](u64 cell) {
        const float normalised_dy = formula.normalised(dy[cell], formula.s(shape.squares(x, cell)));
        const float sum = shape.sum(cell, true, [&](u64 other) { return terms[other]; });
        dx[cell] = rounded<TYPE>(formula.dx(x[cell], normalised_dy, sum));
    });
}
