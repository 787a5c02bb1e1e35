// Reduction operators for a row, beside SumOp.
#pragma once

#include "sums.h"

constexpr float LOWEST = -0x1.FFFFFEp127f;  // finite, so that two of them have a difference
constexpr float LOG2_E = 1.44269504f;

DEVICE float quick_exp(float value) { return math::exp2(value * LOG2_E); }

struct MaxOp {
    template <u32> static DEVICE Sums<1> identity() { return {LOWEST}; }
    DEVICE Sums<1> operator()(Sums<1> a, Sums<1> b) const { return {math::max(a.of[0], b.of[0])}; }
};

// A streaming log-sum-exp. A pair {p, s} stands for exp(p) s, which could overflow, so one reduction gives both a row's
// maximum and its sum of exponentials.
//
// A CrossBlockReduction takes the lowest bit of p for its flag, and in a large fp32 value that bit is a vast factor. If
// PACKED, it travels as the sign of s.
template <bool PACKED> struct LogSumExpOp {
    template <u32> static DEVICE Sums<2> identity() { return pack(LOWEST, 0); }

    static DEVICE Sums<2> pack(float p, float s) {
        const u32 bits = bit_cast<u32>(p);
        return {p, PACKED ? bit_cast<float>(bit_cast<u32>(math::abs(s)) | bits << 31) : s};
    }

    static DEVICE Sums<2> unpack(Sums<2> pair) {
        const u32 bits = (bit_cast<u32>(pair.of[0]) & ~1u) | bit_cast<u32>(pair.of[1]) >> 31;
        return PACKED ? Sums<2>{bit_cast<float>(bits), math::abs(pair.of[1])} : pair;
    }

    DEVICE Sums<2> operator()(Sums<2> left, Sums<2> right) const {
        const Sums<2> a = unpack(left), b = unpack(right);
        const float high = math::max(a.of[0], b.of[0]), shrink = quick_exp(math::min(a.of[0], b.of[0]) - high);
        const bool a_leads = a.of[0] > b.of[0];
        return pack(high, math::fma(a_leads ? b.of[1] : a.of[1], shrink, a_leads ? a.of[1] : b.of[1]));
    }
};
