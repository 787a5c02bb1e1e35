// Constants: OPERATION; BLENDS, unless beta is 0 and c is not read.
#include "../lib/elementwise/share.h"

enum Operation { FILL, SCALE, ADD, MULTIPLY, MINIMUM, MAXIMUM };

KERNEL(THREADS) tensorop_unary(T* a, float value, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        if constexpr (OPERATION == FILL) {
            share.write(a, [&](u32) { return value; });
        } else {
            const auto as = share.read(a);
            share.write(a, [&](u32 i) { return value * as[i]; });
        }
    });
}

DEVICE float combine(float a, float b) {
    switch (OPERATION) {
        case ADD: return a + b;
        case MULTIPLY: return a * b;
        case MINIMUM: return math::minimum(a, b);
        default: return math::maximum(a, b);
    }
}

KERNEL(THREADS) tensorop_binary(
    const T* a, const T* b, T* c, float alpha1, float alpha2, float beta, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) {
        const auto as = share.read(a), bs = share.read(b);
        const auto result = [&](u32 i) { return combine(alpha1 * as[i], alpha2 * bs[i]); };
        if constexpr (BLENDS) {
            const auto cs = share.read(c);
            share.write(c, [&](u32 i) { return math::fma(beta, cs[i], result(i)); });
        } else {
            share.write(c, result);
        }
    });
}
