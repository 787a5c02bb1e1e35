// The circular functions, accurate for an angle of any size, and their inverses.
#pragma once

#include "elementary.h"

namespace __math {

// Of series in x^2.
constexpr double sin_coefficient(int n) { return (n % 2 ? -1 : 1) / factorial(2 * n + 1); }
constexpr double cos_coefficient(int n) { return (n % 2 ? -1 : 1) / factorial(2 * n); }
constexpr double atan_coefficient(int n) { return (n % 2 ? -1.0 : 1.0) / (2 * n + 1); }

// pi / 2 as a sum of three.
template <class Real> constexpr Real right_angle = 0x1.921fb54442d18p0;
template <class Real> constexpr Real right_angle_2 = is_float<Real> ? -0x1.777a5cp-25 : 0x1.1a62633145c07p-54;
template <class Real> constexpr Real right_angle_3 = is_float<Real> ? -0x1.ee59dap-50 : -0x1.f1976b7ed8fbcp-110;

// So many right angles, and at most half of one.
template <class Real> struct Angle {
    int quadrant;
    Real rest;

    __INLINE Real sine() const {
        const Real square = rest * rest;
        const Real odd = fma(rest * square, series<sin_coefficient, 1, is_float<Real> ? 4 : 8>(square), rest);
        const Real value = quadrant & 1 ? series<cos_coefficient, 0, is_float<Real> ? 5 : 8>(square)
                                        : copysign(odd, rest);
        return quadrant & 2 ? -value : value;
    }
    __INLINE Real cosine() const { return Angle{quadrant + 1, rest}.sine(); }
};

// Payne and Hanek's method: only 192 bits of 2 / pi bear on the product's last two whole bits and on its fraction.
template <class = void> __host__ __device__ Angle<double> reduced_from_afar(double size) {
    using Wide = unsigned __int128;
    static constexpr ulong two_over_pi[] = {  // two words before the binary point, and then its fraction
        0, 0, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0,
        0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484, 0xE99C7026B45F7E41, 0x3991D639835339F4,
        0x9C845F8BBDF9283B, 0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
        0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
    const ulong bits = __builtin_bit_cast(ulong, size), significand = bits << 12 >> 12 | 1ul << 52;
    const int first = int(bits >> 52) - 1075 - 2 + 128;
    const auto times_word = [=](int index) {
        const ulong* words = two_over_pi + first / 64 + index;
        return Wide(significand) * ulong((Wide(words[0]) << 64 | words[1]) >> (64 - first % 64));
    };
    const Wide turns = (times_word(0) << 64) + times_word(1) + (times_word(2) >> 64);
    const bool rounds_up = turns >> 125 & 1;
    const Wide fraction = rounds_up ? -(turns << 2) : turns << 2;
    const Extended leading = Extended::sum(ulong(fraction >> 75) * 0x1p-53, ulong(fraction >> 11) * 0x1p-117);
    const double rest = (leading * Extended{right_angle<double>, right_angle_2<double>}).rounded();
    return {int(turns >> 126) + rounds_up, rounds_up ? -rest : rest};
}

template <class Real> __INLINE Angle<Real> reduced(Real x) {
    if (!__builtin_isfinite(x)) return {0, not_a_number<Real>};
    if (fabs(x) > (is_float<Real> ? 0x1p15f : 0x1p30f)) {
        const Angle<double> angle = reduced_from_afar(fabs(x));
        return {x < 0 ? -angle.quadrant : angle.quadrant, Real(x < 0 ? -angle.rest : angle.rest)};
    }
    const Real count = rint(x * Real(0.63661977236758134));
    const Real rest = fma(-count, right_angle_2<Real>, fma(-count, right_angle<Real>, x));
    return {int(count), count == 0 ? x : fma(-count, right_angle_3<Real>, rest)};
}

// Of pi x, which needs no rounding to reduce.
template <class Real> __INLINE Angle<Real> reduced_half_turns(Real x) {
    if (!__builtin_isfinite(x)) return {0, not_a_number<Real>};
    const Real right_angles = 2 * (x - 2 * trunc(x / 2)), count = rint(right_angles), rest = right_angles - count;
    return {int(count), fma(rest, right_angle<Real>, rest * right_angle_2<Real>)};
}

template <class Real> __INLINE Real sin(Real x) { return reduced(x).sine(); }
template <class Real> __INLINE Real cos(Real x) { return reduced(x).cosine(); }
template <class Real> __INLINE Real tan(Real x) {
    const Angle<Real> angle = reduced(x);
    return angle.sine() / angle.cosine();
}
template <class Real> __INLINE Real sinpi(Real x) {
    return x == trunc(x) ? x * 0 : reduced_half_turns(x).sine();
}
template <class Real> __INLINE Real cospi(Real x) { return reduced_half_turns(x).cosine() + 0; }

// A number of eighths of a turn, and the arctangent of a ratio of at most a half.
template <class Real> __INLINE Real atan2(Real y, Real x) {
    if (x != x || y != y) return x + y;
    const bool is_steep = fabs(y) > fabs(x);
    Real small = fmin(fabs(x), fabs(y)), large = fmax(fabs(x), fabs(y));
    if (large == 0 || large == infinity<Real>) small = small == infinity<Real>, large = 1;
    if (small > 0x1p100f) small /= 2, large /= 2;  // their sum must not overflow
    const bool is_diagonal = 2 * small > large;
    const Real ratio = is_diagonal ? (small - large) / (small + large) : small / large, square = ratio * ratio;
    Real rest = fma(ratio * square, series<atan_coefficient, 1, is_float<Real> ? 11 : 25>(square), ratio);
    Real right_angles = is_diagonal ? 0.5f : 0;
    if (is_steep) right_angles = 1 - right_angles, rest = -rest;
    if (__builtin_signbit(x)) right_angles = 2 - right_angles, rest = -rest;
    return copysign(fma(right_angles, right_angle<Real>, fma(right_angles, right_angle_2<Real>, rest)), y);
}

template <class Real> __INLINE Real atan(Real x) { return atan2(x, Real(1)); }
template <class Real> __INLINE Real asin(Real x) { return atan2(x, sqrt(fma(-x, x, Real(1)))); }
template <class Real> __INLINE Real acos(Real x) { return atan2(sqrt(fma(-x, x, Real(1))), x); }

}  // namespace __math
