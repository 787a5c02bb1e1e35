// The three formulas as they are written, for any problem and with no workspace. `a` and `b` are x and w, dy and w,
// or x and dy.
#include "arithmetic.h"
#include "sums.h"

struct Products : ChunkedSum<CHUNK_TERMS> {
    DEVICE void add(TYPE a, TYPE b) { ChunkedSum::add(operand<A_AS>(a), operand<B_AS>(b)); }
};

DEVICE Sum forward(const TYPE* x, const TYPE* w, const Geometry& g, Cell at) {
    const u32 first_input = at.channel / g.outputs * g.inputs;
    Products sum;
    for_each_point(g.w.size, [&](Point tap) {
        const Point input = g.input_of(at.point, tap);
        if (!g.x.size.holds(input)) return;
        for (u32 c = 0; c < g.inputs; ++c)
            sum.add(x[g.x.of({at.image, first_input + c, input})], w[g.w.of({at.channel, c, tap})]);
    });
    return sum.total();
}

DEVICE Sum data_gradient(const TYPE* dy, const TYPE* w, const Geometry& g, Cell at) {
    const u32 first_output = at.channel / g.inputs * g.outputs, c = at.channel % g.inputs;
    Products sum;
    for_each_point(g.w.size, [&](Point tap) {
        const Point output = g.output_of(at.point, tap);
        if (!g.y.size.holds(output)) return;
        for (u32 k = first_output; k < first_output + g.outputs; ++k)
            sum.add(dy[g.y.of({at.image, k, output})], w[g.w.of({k, c, tap})]);
    });
    return sum.total();
}

// Its sums are long and few, so the lanes of a wave share each.
DEVICE float weight_gradient(const TYPE* x, const TYPE* dy, const Geometry& g, Cell at) {
    const u32 k = at.image, c = k / g.outputs * g.inputs + at.channel;
    Products sum;
    for (Offset pixel = thread_index() % WAVE; pixel < g.y.size.volume(); pixel += WAVE) {
        Offset digits = pixel;
        const Point output = g.y.size.take_from(digits), input = g.input_of(output, at.point);
        if (!g.x.size.holds(input)) continue;
        for (u32 n = 0; n < g.y.images; ++n) sum.add(x[g.x.of({n, c, input})], dy[g.y.of({n, k, output})]);
    }
    return add_across_lanes<WAVE>(Sums<1>{float(sum.total())}).of[0];
}

KERNEL(THREADS) conv_direct(const TYPE* a, const TYPE* b, Result result, Geometry g, u32 blocks) {
    g.free_scalar_registers();
    g.x.free_scalar_registers<FUSED>(), g.w.free_scalar_registers<FUSED>();  // for the epilogue's arguments
    constexpr u32 SHARERS = DIRECTION == WEIGHT_GRADIENT ? WAVE : 1;
    for_each_index<SHARERS>(result.count, blocks, [&](Offset offset) {
        const Sum sum = DIRECTION == FORWARD         ? forward(a, b, g, g.y.cell_at(offset))
                        : DIRECTION == DATA_GRADIENT ? data_gradient(a, b, g, g.x.cell_at(offset))
                                                     : Sum(weight_gradient(a, b, g, g.w.cell_at(offset)));
        if (thread_index() % SHARERS == 0) result.write(offset, sum);
    });
}
