// Ways to merge the parts of a row, beside Adding.
#pragma once

#include "sums.h"

constexpr float LOWEST = -0x1.FFFFFCp127f;  // finite, so that two of them have a difference
constexpr float LOG2_E = 1.44269504f;

DEVICE float quick_exp(float value) { return math::exp2(value * LOG2_E); }

struct MaxOp {
    template <u32> static DEVICE Sums<1> identity() { return {LOWEST}; }
    DEVICE Sums<1> operator()(Sums<1> a, Sums<1> b) const { return {math::max(a.of[0], b.of[0])}; }
};

// Adds numbers that could overflow, written as {p, s} for exp(p) s. So a row's maximum and its sum take one trip.
struct LogSumExpOp {
    template <u32> static DEVICE Sums<2> identity() { return {LOWEST, 0}; }

    // The nearest p that a mailbox, which takes the lowest bit for itself, delivers unchanged.
    static DEVICE float exponent_near(float value) { return bit_cast<float>(bit_cast<u32>(value) & ~1u); }

    DEVICE Sums<2> operator()(Sums<2> a, Sums<2> b) const {
        const float high = math::max(a.of[0], b.of[0]), shrink = quick_exp(math::min(a.of[0], b.of[0]) - high);
        const bool a_leads = a.of[0] > b.of[0];
        return {high, math::fma(a_leads ? b.of[1] : a.of[1], shrink, a_leads ? a.of[1] : b.of[1])};
    }
};
