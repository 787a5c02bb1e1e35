// What the compiler expands by itself on both of its targets, and the tools from which the rest is built.
#pragma once

#include "../detail/numeric_limits.h"

#define __UNFUSED _Pragma("clang fp contract(off)")

namespace __math {

template <class Real> constexpr bool is_float = sizeof(Real) == 4;
template <class Real> constexpr Real infinity = std::numeric_limits<Real>::infinity();
template <class Real> constexpr Real not_a_number = std::numeric_limits<Real>::quiet_NaN();

#define __UNARY(name)                                               \
    __INLINE float name(float x) { return __builtin_##name##f(x); } \
    __INLINE double name(double x) { return __builtin_##name(x); }
#define __BINARY(name)                                                          \
    __INLINE float name(float a, float b) { return __builtin_##name##f(a, b); } \
    __INLINE double name(double a, double b) { return __builtin_##name(a, b); }
__UNARY(fabs) __UNARY(floor) __UNARY(ceil) __UNARY(trunc) __UNARY(round) __UNARY(rint) __UNARY(nearbyint) __UNARY(sqrt)
__BINARY(fmin) __BINARY(fmax) __BINARY(copysign)
#undef __BINARY
#undef __UNARY
__INLINE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__INLINE double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
__INLINE float ldexp(float x, int power) { return __builtin_ldexpf(x, power); }
__INLINE double ldexp(double x, int power) { return __builtin_ldexp(x, power); }
__INLINE float frexp(float x, int* power) { return __builtin_frexpf(x, power); }
__INLINE double frexp(double x, int* power) { return __builtin_frexp(x, power); }

template <class Real> __INLINE Real fdim(Real a, Real b) { return a <= b ? 0 : a - b; }

template <class Real> __INLINE int ilogb(Real x) {
    int power;
    frexp(x, &power);
    return __builtin_isinf(x) ? INT_MAX : x == 0 || x != x ? INT_MIN : power - 1;
}

template <class Real> __INLINE Real nextafter(Real x, Real toward) {
    using Bits = std::conditional_t<is_float<Real>, int, long>;
    if (x != x || toward != toward) return x + toward;
    if (x == toward) return toward;
    if (x == 0) return copysign(std::numeric_limits<Real>::denorm_min(), toward);
    return __builtin_bit_cast(Real, __builtin_bit_cast(Bits, x) + ((x < toward) == (x > 0) ? 1 : -1));
}

// The constant term comes first.
template <class Real, class... Higher> __INLINE Real polynomial(Real x, double lowest, Higher... higher) {
    if constexpr (sizeof...(Higher) == 0) return lowest;
    else return fma(polynomial(x, higher...), x, Real(lowest));
}

// The terms from First to Last of a power series, divided by x to the power of First.
template <double (*Coefficient)(int), int First, int Last, class Real> __INLINE Real series(Real x) {
    constexpr Real lowest = Coefficient(First);
    if constexpr (First == Last) return lowest;
    else return fma(series<Coefficient, First + 1, Last>(x), x, lowest);
}

constexpr double factorial(int n) { return n ? n * factorial(n - 1) : 1; }

// A number of twice a double's precision. The roundings that it recovers would be lost in a fused operation.
struct Extended {
    double high, low;

    static __INLINE Extended sum(double a, double b) {
        __UNFUSED
        const double high = a + b, of_b = high - a;
        return {high, (a - (high - of_b)) + (b - of_b)};
    }
    __INLINE Extended operator+(Extended other) const {
        const Extended leading = sum(high, other.high);
        return sum(leading.high, leading.low + (low + other.low));
    }
    __INLINE Extended operator*(Extended other) const {
        __UNFUSED
        const double leading = high * other.high;
        return {leading, fma(high, other.low, fma(low, other.high, fma(high, other.high, -leading)))};
    }
    __INLINE double rounded() const { return high + low; }
};

__INLINE Extended extended_ln2() { return {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}; }

}  // namespace __math
