// Powers of e, 2 and 10. Those of a float are the compiler's, which on AMD refines the hardware's instruction.
#pragma once

#include "elementary.h"

namespace __math {

constexpr double exp_coefficient(int n) { return 1 / factorial(n); }

// e^x is 2^power (1 + less_one).
template <class Real> struct Exponential {
    int power;
    Real less_one;
};

// Of x + low, where |x| is at most 1000.
template <int Terms, class Real> __INLINE Exponential<Real> split_exp(Real x, Real low = 0) {
    constexpr Real ln2 = 0x1.62e42fefa39efp-1, rest_of_ln2 = is_float<Real> ? -0x1.05c61p-29 : 0x1.abc9e3b39803fp-56;
    const Real power = rint(x * Real(0x1.71547652b82fep0));
    const Real rest = fma(-power, ln2, x) + fma(-power, rest_of_ln2, low);
    return {int(power), fma(rest * rest, series<exp_coefficient, 2, Terms>(rest), rest)};
}

template <int Terms = 13> __INLINE double exp(Extended x) {
    if (!(fabs(x.high) < 1000)) return x.high < 0 ? 0 : x.high * infinity<double>;
    const Exponential<double> parts = split_exp<Terms>(x.high, x.low);
    return ldexp(1 + parts.less_one, parts.power);
}

__INLINE float exp(float x) { return __builtin_expf(x); }
__INLINE float exp2(float x) { return __builtin_exp2f(x); }
__REPLACEABLE double exp(double x) { return exp(Extended{x, 0}); }
__REPLACEABLE double exp2(double x) { return exp(Extended{x, 0} * extended_ln2()); }
__REPLACEABLE double exp10(double x) {
    return exp(Extended{x, 0} * Extended{0x1.26bb1bbb55516p1, -0x1.f48ad494ea3e9p-53});
}
__REPLACEABLE float exp10(float x) { return exp<8>(Extended{x * 0x1.26bb1bbb55516p1, 0}); }

template <class Real> __INLINE Real expm1(Real x) {
    if (x == 0 || !(fabs(x) < 40)) return x == 0 ? x : exp(x) - 1;
    const Exponential<Real> parts = split_exp<is_float<Real> ? 8 : 14>(x);
    const Real scale = ldexp(Real(1), parts.power);
    return fma(scale, parts.less_one, scale - 1);
}

}  // namespace __math
