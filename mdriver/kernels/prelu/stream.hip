#include "../reduce/partials.h"
#include "formula.h"

KERNEL(THREADS) prelu_forward(const T* x, const T* w, T* y, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto xs = share.read(x);
        const auto slopes = slopes_of(share, w);
        share.write(y, [&](u32 i) { return leak(xs[i], xs[i], slopes.of[i]); });
    });
}

// Each channel has so many `blocks` for its `count` elements, which lie along CHANNEL_AXES.
KERNEL(THREADS) prelu_backward(const T* x, const T* w, const T* dy, T* dx, float* partials, u64 count, u32 blocks) {
    const u32 channel = block_index() % SLOPES;
    const auto own = [&](auto* tensor) { return view<CHANNEL_AXES>(tensor + channel * u64(INNER)); };
    const float slope = w[channel];
    float dw = 0;
    const auto formula = [&](auto share) {
        const auto xs = share.gather(own(x)), dys = share.gather(own(dy));
        share.scatter(own(dx), [&](u32 i) { return leak(dys[i], xs[i], slope); });
        dw += share.sum([&](u32 i) { return term_of_dw(xs[i], dys[i]); });
    };
    for_each_share(count, blocks, formula, block_index() / SLOPES);
    leave_partial_sum(partials, dw);
}
