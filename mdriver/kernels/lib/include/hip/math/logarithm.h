// Logarithms. Those of a float are the compiler's, which on AMD refines the hardware's instruction.
#pragma once

#include "elementary.h"

namespace __math {

// log((1 + s) / (1 - s)) is s times a series in s^2.
constexpr double log_coefficient(int n) { return 2.0 / (2 * n + 1); }

// x is 2^power (1 + result), where 1 + result lies within a factor of sqrt(2) of 1.
__INLINE double near_one(double x, int& power) {
    const double fraction = frexp(x, &power);
    const bool is_small = fraction < 0.7071;
    power -= is_small;
    return (is_small ? 2 * fraction : fraction) - 1;
}

// This and the next are for a positive, finite x. This one has 40 bits, which is enough for the power of a float.
__REPLACEABLE double short_log(double x) {
    int power;
    const double excess = near_one(x, power), s = excess / (2 + excess);
    return fma(s, series<log_coefficient, 0, 6>(s * s), power * 0x1.62e42fefa39efp-1);
}

__REPLACEABLE Extended extended_log(double x) {
    int power;
    const double excess = near_one(x, power), inverse = 1 / (2 + excess), rough = excess * inverse;
    const Extended s = {rough, fma(-rough, excess, fma(-2.0, rough, excess)) * inverse}, square = s * s;
    const Extended two_thirds = {0x1.5555555555555p-1, 0x1.5555555555555p-55};
    const Extended tail = two_thirds + square * Extended{series<log_coefficient, 2, 12>(square.high), 0};
    const Extended whole = Extended{double(power), 0} * extended_ln2();
    return whole + s * (Extended{2, 0} + square * tail);
}

__REPLACEABLE double scaled_log(double x, Extended factor) {
    if (x > 0 && x < infinity<double>) return (extended_log(x) * factor).rounded();
    return x == 0 ? -infinity<double> : x < 0 ? not_a_number<double> : x;
}

__INLINE float log(float x) { return __builtin_logf(x); }
__INLINE float log2(float x) { return __builtin_log2f(x); }
__INLINE float log10(float x) { return __builtin_log10f(x); }
__REPLACEABLE double log(double x) { return scaled_log(x, {1, 0}); }
__REPLACEABLE double log2(double x) { return scaled_log(x, {0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56}); }
__REPLACEABLE double log10(double x) { return scaled_log(x, {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57}); }

// The second term makes up for the rounding of 1 + x.
template <class Real> __INLINE Real log1p(Real x) {
    const Real sum = 1 + x;
    if (sum == 1) return x;
    return log(sum) + (sum > 0 && sum < infinity<Real> ? (x - (sum - 1)) / sum : 0);
}

}  // namespace __math
