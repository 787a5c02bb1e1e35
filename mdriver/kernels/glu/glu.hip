// Constants: A_AXES, where a lies in x; HALF, how far b lies behind it.
#include "../lib/elementwise/share.h"
#include "activation.h"

KERNEL(THREADS) glu_forward(const T* x, T* y, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto a = share.gather(view<A_AXES>(x)), b = share.gather(view<A_AXES>(x + HALF));
        share.write(y, [&](u32 i) { return a[i] * math::logistic(b[i]); });
    });
}

KERNEL(THREADS) glu_backward(const T* x, const T* dy, T* dx, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto a = share.gather(view<A_AXES>(x)), b = share.gather(view<A_AXES>(x + HALF)), dys = share.read(dy);
        share.scatter(view<A_AXES>(dx), [&](u32 i) { return dys[i] * math::logistic(b[i]); });
        share.scatter(view<A_AXES>(dx + HALF), [&](u32 i) { return dys[i] * (a[i] * math::logistic_slope(b[i])); });
    });
}
