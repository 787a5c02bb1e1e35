// fmod and remainder, which are exact. Before clang 22, AMD's own expansion of fmod was not.
#pragma once

#include "elementary.h"

namespace __math {

// Long division, by as many bits at a time as leave each quotient at most one too large.
template <class Real> __INLINE Real fmod(Real x, Real divisor) {
    constexpr int step = std::numeric_limits<Real>::digits - 4;
    if (!__builtin_isfinite(x) || !(fabs(divisor) > 0)) return not_a_number<Real>;
    Real rest = fabs(x);
    for (divisor = fabs(divisor); rest >= divisor;) {
        const int excess = ilogb(rest) - ilogb(divisor) - step;
        const Real multiple = ldexp(divisor, excess > 0 ? excess : 0);
        rest = fma(-trunc(rest / multiple), multiple, rest);
        if (rest < 0) rest += multiple;
    }
    return copysign(rest, x);
}

template <class Real> __INLINE Real remainder(Real x, Real divisor) {
    divisor = fabs(divisor);
    Real rest = fmod(fabs(x), 2 * divisor);
    const bool is_odd = rest >= divisor;
    if (is_odd) rest -= divisor;
    if (2 * rest > divisor || (2 * rest == divisor && is_odd)) rest -= divisor;
    return __builtin_signbit(x) ? -rest : rest;
}

}  // namespace __math
