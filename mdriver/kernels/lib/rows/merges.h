// Reduction operators for a row, beside SumOp.
#pragma once

#include "sums.h"

constexpr float LOWEST = -0x1.FFFFFCp127f;  // finite, so that two of them have a difference
constexpr float LOG2_E = 1.44269504f;

DEVICE float quick_exp(float value) { return math::exp2(value * LOG2_E); }

struct MaxOp {
    template <u32> static DEVICE Sums<1> identity() { return {LOWEST}; }
    DEVICE Sums<1> operator()(Sums<1> a, Sums<1> b) const { return {math::max(a.of[0], b.of[0])}; }
};

// A streaming log-sum-exp. A pair {p, s} stands for exp(p) s, which could overflow, so one reduction gives both a row's
// maximum and its sum of exponentials.
struct LogSumExpOp {
    template <u32> static DEVICE Sums<2> identity() { return {LOWEST, 0}; }

    // The nearest p that survives a CrossBlockReduction, which takes the lowest bit for its flag.
    static DEVICE float exponent_near(float value) { return bit_cast<float>(bit_cast<u32>(value) & ~1u); }

    DEVICE Sums<2> operator()(Sums<2> a, Sums<2> b) const {
        const float high = math::max(a.of[0], b.of[0]), shrink = quick_exp(math::min(a.of[0], b.of[0]) - high);
        const bool a_leads = a.of[0] > b.of[0];
        return {high, math::fma(a_leads ? b.of[1] : a.of[1], shrink, a_leads ? a.of[1] : b.of[1])};
    }
};
