// Constant: ACTIVATION.
#include "../lib/elementwise/share.h"
#include "activation.h"

KERNEL(THREADS) activ_forward(const T* x, T* y, Activation<ACTIVATION> act, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto xs = share.read(x);
        share.write(y, [&](u32 i) { return act(xs[i]); });
    });
}

// The slope comes from x alone: reading y as well would add a third to the traffic, and its rounding to the result.
KERNEL(THREADS) activ_backward(const T* x, const T* dy, T* dx, Activation<ACTIVATION> act, u64 count, u32 blocks) {
    // Unlike the fused one, this clipped relu is flat at its upper end.
    const auto slope = [&](float v) { return ACTIVATION == CLIPPED_RELU && v == act.alpha ? 0.0f : act.slope(v); };
    for_each_share(count, blocks, [&](auto share) {
        const auto xs = share.read(x), dys = share.read(dy);
        share.write(dx, [&](u32 i) { return dys[i] * slope(xs[i]); });
    });
}
