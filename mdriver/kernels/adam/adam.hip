// One step of any form of Adam; `Update` in ops/lib/optimiser.py explains the numbers.
// Constants: GRADIENT_T; AMSGRAD; AMP, if there are `scale` and `found_inf`; PENALISES, unless the penalty is 0.
#include "../lib/elementwise/share.h"

struct Update {
    float sign, penalty, keep, step_size, eps, beta1, beta2;
};

KERNEL(THREADS) adam(const GRADIENT_T* dw, const int32* scale, const int32* found_inf, T* w, T* m, T* v, T* vmax,
                     Update u, u64 count, u32 blocks) {
    if (AMP && *found_inf) return;
    const float unscale = AMP ? u.sign / *scale : u.sign;
    for_each_share(count, blocks, [&](auto share) {
        const auto dws = share.read(dw);
        const auto ws = share.read(w), ms = share.read(m), vs = share.read(v), vmaxs = AMSGRAD ? share.read(vmax) : vs;

        const auto g = [&](u32 i) { return PENALISES ? dws[i] * unscale + u.penalty * ws[i] : dws[i] * unscale; };
        const auto new_m = [&](u32 i) { return u.beta1 * ms[i] + (1 - u.beta1) * g(i); };
        const auto new_v = [&](u32 i) { return u.beta2 * vs[i] + (1 - u.beta2) * g(i) * g(i); };
        const auto divisor = [&](u32 i) { return AMSGRAD ? math::maximum(vmaxs[i], new_v(i)) : new_v(i); };
        share.write(m, new_m);
        share.write(v, new_v);
        if (AMSGRAD) share.write(vmax, divisor);
        share.write(w, [&](u32 i) { return u.keep * ws[i] - u.step_size * new_m(i) / (math::sqrt(divisor(i)) + u.eps); });
    });
}
