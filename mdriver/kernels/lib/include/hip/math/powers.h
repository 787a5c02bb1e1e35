// Powers and roots.
#pragma once

#include "exponential.h"
#include "logarithm.h"

namespace __math {

// A float's is computed in double, as the error of the logarithm grows with the exponent.
template <class Real, class Power> __INLINE Real pow(Real x, Power power) {
    if (__builtin_constant_p(power) && power == 2) return x * x;
    if (__builtin_constant_p(power) && power == 3) return x * x * x;
    const Real size = fabs(x);
    const bool is_whole = trunc(power) == power, is_odd = is_whole && trunc(power / 2) != power / 2;
    if (power == 0 || x == 1) return 1;
    if (x != x || power != power) return x + power;
    Real result;
    if (size == 0 || size == infinity<Real>) result = (size == 0) == (power < 0) ? infinity<Real> : 0;
    else if (x < 0 && !is_whole) return not_a_number<Real>;
    else if (size == 1) result = 1;
    else if constexpr (is_float<Real>) result = exp<8>(Extended{power * short_log(size), 0});
    else result = exp(extended_log(size) * Extended{power, 0});
    return is_odd ? copysign(result, x) : result;
}

template <class Real> __INLINE Real rsqrt(Real x) {
#if defined(__AMDGCN__)
    if constexpr (is_float<Real>) {  // the instruction takes a subnormal for zero
        const bool is_subnormal = x < 0x1p-126f;
        return __builtin_amdgcn_rsqf(is_subnormal ? x * 0x1p24f : x) * (is_subnormal ? 0x1p12f : 1);
    }
#endif
    return 1 / sqrt(x);
}

// An estimate, and one step of Newton's method.
template <class Real> __INLINE Real cbrt(Real x) {
    if (x == 0 || !__builtin_isfinite(x)) return x;
    const double size = fabs(x), root = exp<8>(Extended{short_log(size) / 3, 0});
    return copysign(Real(is_float<Real> ? root : fma(size / (root * root) - root, 1.0 / 3, root)), x);
}

// Scaled, so that no square overflows or vanishes.
template <class Real> __INLINE Real hypot(Real a, Real b) {
    if (__builtin_isinf(a) || __builtin_isinf(b)) return infinity<Real>;
    if (a != a || b != b) return a + b;
    int power;
    frexp(fmax(fabs(a), fabs(b)), &power);
    a = ldexp(a, -power), b = ldexp(b, -power);
    return ldexp(sqrt(fma(a, a, b * b)), power);
}

}  // namespace __math
