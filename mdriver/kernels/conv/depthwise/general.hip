// Convolutions with one channel of x in each group. A thread takes a strip of STRIP rows in one column, so its lanes
// lie along the width or the channels, whichever are adjacent in memory, and each row that it reads serves several
// taps. The filter's height, and the stride and dilation along it, are constants: that keeps the rows in registers.
#include "../channel_sums.h"

constexpr u32 HEIGHT = 1;  // the axis

// COUNT rows of a column, from `top` down, with zeros for the padding. Rows that no tap uses are never loaded.
template <class As, int COUNT, bool PADDED = true> struct Column {
    Sum rows[COUNT];

    DEVICE Column(const TYPE* tensor, const Layout& layout, Cell top) {
        const Offset offset = layout.of(top), step = per_lane(Offset(layout.strides[HEIGHT]));
        const u32 height = per_lane(layout.size.holds({top.point[0], 0, top.point[2]}) ? u32(layout.size[HEIGHT]) : 0);
        TYPE stored[COUNT];
        UNROLL for (u32 row = 0; row < COUNT; ++row)
            stored[row] = !PADDED || top.point[HEIGHT] + row < height ? tensor[offset + row * step] : TYPE{};
        UNROLL for (u32 row = 0; row < COUNT; ++row) rows[row] = operand<As>(stored[row]);
    }
};

using TapColumn = Column<B_AS, TAP_ROWS, false>;
using InputColumn = Column<A_AS, (STRIP - 1) * ROW_STRIDE + (TAP_ROWS - 1) * ROW_DILATION + 1>;

template <class Visit> DEVICE void for_each_tap_column(const Geometry& g, Visit visit) {
    for_each_point({g.w.size[0], 1, g.w.size[2]}, visit);
}

DEVICE void write_strip(const Result& result, const Layout& layout, Cell top, const Sum (&sums)[STRIP]) {
    const Offset offset = layout.of(top), step = per_lane(Offset(layout.strides[HEIGHT]));
    const Affine affine = result.epilogue.of_channel(top.channel);
    UNROLL for (u32 row = 0; row < STRIP; ++row)
        if (const Offset own = offset + row * step; top.point[HEIGHT] + row < u32(layout.size[HEIGHT]))
            result.store(own, result.epilogue.finish(sums[row], own, affine));
}

DEVICE void forward(const TYPE* x, const TYPE* w, const Result& y, const Geometry& g, Cell top) {
    Sum sums[STRIP] = {};
    for_each_tap_column(g, [&](Point tap) {
        const InputColumn input(x, g.x, {top.image, top.channel / g.outputs, g.input_of(top.point, tap)});
        const TapColumn weights(w, g.w, {top.channel, 0, tap});
        UNROLL for (int f = 0; f < TAP_ROWS; ++f)
            UNROLL for (int row = 0; row < STRIP; ++row)
                sums[row] = multiply_add(input.rows[row * ROW_STRIDE + f * ROW_DILATION], weights.rows[f], sums[row]);
    });
    write_strip(y, g.y, top, sums);
}

// A strip begins where an output's first tap lands, so which taps reach which of its rows is known when compiling.
DEVICE void data_gradient(const TYPE* dy, const TYPE* w, const Result& dx, const Geometry& g, Cell top) {
    constexpr int ABOVE = (TAP_ROWS - 1) * ROW_DILATION / ROW_STRIDE;  // earlier outputs that reach into the strip
    top.point[HEIGHT] -= g.pad[HEIGHT] % ROW_STRIDE;
    Sum sums[STRIP] = {};
    for_each_tap_column(g, [&](Point tap) {
        Point output = g.output_of(top.point, tap);
        output[HEIGHT] -= ABOVE;
        for (u32 k = top.channel * g.outputs; k < (top.channel + 1) * g.outputs; ++k) {
            const Column<A_AS, ABOVE + (STRIP - 1) / ROW_STRIDE + 1> gradient(dy, g.y, {top.image, k, output});
            const TapColumn weights(w, g.w, {k, 0, tap});
            UNROLL for (int f = 0; f < TAP_ROWS; ++f)
                UNROLL for (int row = 0; row < STRIP; ++row)
                    if (const int distance = row - f * ROW_DILATION; distance % ROW_STRIDE == 0)
                        sums[row] =
                            multiply_add(gradient.rows[ABOVE + distance / ROW_STRIDE], weights.rows[f], sums[row]);
        }
    });
    write_strip(dx, g.x, top, sums);
}

#if DIRECTION != WEIGHT_GRADIENT
// `strips` is the result's layout with a strip in place of each STRIP rows.
KERNEL(THREADS) conv_depthwise(const TYPE* a, const TYPE* w, Result result, Geometry g, Layout strips, u32 blocks) {
    g.free_scalar_registers(), strips.free_scalar_registers();
    for_each_index(strips.count, blocks, [&](Offset strip) {
        Cell top = strips.cell_at(strip);
        top.point[HEIGHT] *= STRIP;
        if constexpr (DIRECTION == FORWARD) forward(a, w, result, g, top);
        else data_gradient(a, w, result, g, top);
    });
}
#else
// A block sums one column of taps, over one split of the strips of dy. `strips` counts those in an image.
KERNEL(THREADS) conv_depthwise_weights(
    const TYPE* x, const TYPE* dy, Result dw, Geometry g, Point strips, ChannelShare share) {
    g.free_scalar_registers();
    const ChannelSums block(share);
    const Point tap = {int(block.task) / g.w.size[2], 0, int(block.task) % g.w.size[2]};
    float sums[TAP_ROWS] = {};
    block.for_each_item([&](Offset image) {
        Point top = strips.take_from(image);
        top[HEIGHT] *= STRIP;
        const InputColumn input(x, g.x, {u32(image), block.channel / g.outputs, g.input_of(top, tap)});
        const Column<B_AS, STRIP> gradient(dy, g.y, {u32(image), block.channel, top});
        UNROLL for (int row = 0; row < STRIP; ++row)
            if (top[HEIGHT] + row < g.y.size[HEIGHT])  // zeros would not do: unused rows of x may hold infinities
                UNROLL for (int f = 0; f < TAP_ROWS; ++f)
                    sums[f] =
                        multiply_add(input.rows[row * ROW_STRIDE + f * ROW_DILATION], gradient.rows[row], sums[f]);
    });
    UNROLL for (int f = 0; f < TAP_ROWS; ++f) block.write(dw, g.w.of({block.channel, 0, {tap[0], f, tap[2]}}), sums[f]);
}
#endif
