#include "../elementwise/share.h"

KERNEL(THREADS) toy_forward(const T* x, T* y, T* z, float shift, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto xs = share.read(x);
        share.write(y, [&](u32 i) { return xs[i] * xs[i]; });
        share.write(z, [&](u32 i) { return xs[i] + shift; });
    });
}

KERNEL(THREADS) toy_backward(const T* y, const T* dy, T* dx, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto ys = share.read(y), dys = share.read(dy);
        share.write(dx, [&](u32 i) { return ys[i] * dys[i]; });
    });
}
