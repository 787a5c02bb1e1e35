// Constant: X_AXES, since x may be strided. `factor` is 1 / n for a mean.
#include "../lib/elementwise/share.h"
#include "../reduce/partials.h"
#include "activation.h"

template <class Share> DEVICE auto losses(Share share, const T* x, const T* t) {
    return [xs = share.gather(view<X_AXES>(x)), ts = share.read(t)](u32 i) { return math::softplus(-ts[i] * xs[i]); };
}

KERNEL(THREADS) softmarginloss_each(const T* x, const T* t, T* y, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) { share.write(y, losses(share, x, t)); });
}

KERNEL(THREADS) softmarginloss_sum(const T* x, const T* t, float* partials, float factor, u64 count, u32 blocks) {
    float sum = 0;
    for_each_share(count, blocks, [&](auto share) { sum += share.sum(losses(share, x, t)); });
    leave_partial_sum(partials, factor * sum);
}

KERNEL(THREADS) softmarginloss_backward(
    const T* x, const T* t, const T* dy, T* dx, float factor, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto xs = share.gather(view<X_AXES>(x)), ts = share.read(t), dys = share.read(dy);
        share.write(dx, [&](u32 i) { return -ts[i] * math::logistic(-ts[i] * xs[i]) * (factor * dys[i]); });
    });
}
