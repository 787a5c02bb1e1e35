// erf, erfc, and the normal distribution.
#pragma once

#include "exponential.h"

namespace __math {

// erf(x) is x times a series in x^2.
constexpr double erf_coefficient(int n) { return (n % 2 ? -1 : 1) * 1.1283791670955126 / (factorial(n) * (2 * n + 1)); }

template <class Real> constexpr Real erfc_vanishes = is_float<Real> ? 10.5 : 27.5;

// e^(x^2) erfc(x), from 0 to where erfc vanishes. The polynomial is mpmath.chebyfit's for (1 + 2x) e^(x^2) erfc(x) - 1,
// which varies little with q.
template <class Real> __INLINE Real scaled_erfc(Real x) {
    constexpr Real centre = is_float<Real> ? 2 : 4;
    const Real rough = (x - centre) / (x + centre);
    const Real q = rough + fma(-rough, x, fma(-centre, rough + 1, x)) / (x + centre);
    Real less_one;
    if constexpr (is_float<Real>)
        less_one = polynomial(q, 0.276978393, -0.0927639115, -0.166031403, 0.164053421, -0.0542045392, -0.00804556518,
                              0.00863576043, 0.00127345517, -0.00124995839, -0.000362295492, 2.68610928e-05);
    else
        less_one = polynomial(
            q, 0.2329951186255525, -0.13962111684056286, 0.015379652102620996, 0.068097054254734682,
            -0.10103906603636773, 0.093732834996872696, -0.066330365811154465, 0.03716751556148306,
            -0.016197734063710445, 0.0050319697622847361, -0.00075777330913793324, -0.00019925552619520982,
            0.00015062210715057866, -2.4403165369627111e-05, -1.1224436722701745e-05, 5.7180194304286331e-06,
            3.0082269716067099e-07, -8.355403600708081e-07, 6.3099318920481242e-08, 1.1579545491817747e-07,
            -7.770852409868655e-09, -1.3870633436752771e-08, -1.8822551750393533e-09);
    return (1 + less_one) / fma(Real(2), x, Real(1));
}

// e^(-a b), with a correction for the rounding of the product.
template <class Real> __INLINE Real decay(Real a, Real b) {
    __UNFUSED
    const Real product = a * b, rough = exp(-product);
    return fma(rough, fma(-a, b, product), rough);
}

template <class Real> __INLINE Real erfc(Real x) {
    const Real size = fabs(x), tail = size > erfc_vanishes<Real> ? 0 : scaled_erfc(size) * decay(size, size);
    return x < 0 ? 2 - tail : tail;
}

template <class Real> __INLINE Real erf(Real x) {
    if (!(fabs(x) < 1)) return copysign(1 - erfc(fabs(x)), x);
    const Real square = x * x, higher = series<erf_coefficient, 1, is_float<Real> ? 10 : 18>(square);
    return fma(x, fma(square, higher, Real(0.12837916709551257)), x);  // the first coefficient, less 1
}

template <class Real> __INLINE Real normcdf(Real x) {
    const Real size = fabs(x), scaled = size * Real(0.70710678118654752);
    const Real tail = scaled > erfc_vanishes<Real> ? 0 : scaled_erfc(scaled) / 2 * decay(size, size / 2);
    return x > 0 ? 1 - tail : tail;
}

}  // namespace __math
