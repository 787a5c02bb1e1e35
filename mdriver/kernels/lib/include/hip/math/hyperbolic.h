// The hyperbolic functions and their inverses, from expm1 and log1p, so that nothing cancels near zero.
#pragma once

#include "exponential.h"
#include "logarithm.h"

namespace __math {

template <class Real> __INLINE Real tanh(Real x) {
    const Real size = fabs(x), grown = expm1(2 * (size > 19.5f ? Real(19.5) : size));
    return copysign(size < 0.55f ? grown / (grown + 2) : 1 - 2 / (grown + 2), x);
}

// e^x / 2, also where e^x itself would overflow.
template <class Real> __INLINE Real half_exp(Real x) {
    if (x < (is_float<Real> ? 88 : 709)) return exp(x) / 2;
    const Real root = exp(x / 2);
    return root / 2 * root;
}

template <class Real> __INLINE Real sinh(Real x) {
    const Real size = fabs(x), grown = expm1(size);
    return copysign(size < 20 ? (grown + grown / (grown + 1)) / 2 : half_exp(size), x);
}

template <class Real> __INLINE Real cosh(Real x) {
    const Real half = half_exp(fabs(x));
    return half + Real(0.25) / half;
}

template <class Real> __INLINE Real asinh(Real x) {
    const Real size = fabs(x);
    if (size > 0x1p28f) return copysign(log(size) + Real(0x1.62e42fefa39efp-1), x);
    return copysign(log1p(size + size * size / (1 + sqrt(fma(size, size, Real(1))))), x);
}

template <class Real> __INLINE Real acosh(Real x) {
    if (x > 0x1p28f) return log(x) + Real(0x1.62e42fefa39efp-1);
    const Real excess = x - 1;
    return x < 1 ? not_a_number<Real> : log1p(excess + sqrt(fma(excess, excess, 2 * excess)));
}

template <class Real> __INLINE Real atanh(Real x) {
    const Real size = fabs(x);
    return size > 1 ? not_a_number<Real> : copysign(log1p(2 * size / (1 - size)) / 2, x);
}

}  // namespace __math
