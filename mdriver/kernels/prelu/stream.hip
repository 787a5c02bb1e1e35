#include "../reduce/partials.h"
#include "formula.h"

KERNEL(THREADS) prelu_forward(const T* x, const T* w, T* y, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto xs = share.read(x);
        const auto slopes = slopes_of(share, w);
        share.write(y, [&](u32 i) { return leak(xs[i], xs[i], slopes.of[i]); });
    });
}

// Each plane has so many `blocks`. Its unaligned ends are peeled off, and go to the first of them.
KERNEL(THREADS) prelu_backward(const T* x, const T* w, const T* dy, T* dx, float* partials, u32 blocks) {
    const Index plane = block_index() / blocks, thread = Index(block_index() % blocks) * THREADS + thread_index();
    const Index begin = plane * INNER, end = begin + INNER;
    const Index first = (begin + RUN - 1) / RUN * RUN, last = end / RUN * RUN;
    const float slope = w[plane % SLOPES];
    float dw = 0;
    const auto formula = [&](auto share) {
        const auto xs = share.read(x), dys = share.read(dy);
        share.write(dx, [&](u32 i) { return leak(dys[i], xs[i], slope); });
        dw += share.sum([&](u32 i) { return term_of_dw(xs[i], dys[i]); });
    };
    NO_UNROLL for (Index at = first + thread * RUN; at < last; at += Index(blocks) * THREADS * RUN)
        formula(Share<1, RUN>{at});
    const Index peeled = begin + thread < first ? begin + thread : last + (begin + thread - first);
    if (peeled < end) formula(Share<1, 1>{peeled});
    leave_partial_sum(partials, dw);
}
