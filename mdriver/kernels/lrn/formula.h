// With the squares of x summed over a cell's window:
//
//   s = k + gain * squares      y = x * s^-beta
//   dx = dy * s^-beta - 2 * beta * x * sum(gain * dy * y / s)       over the cells whose windows hold this one
//
// Backward takes s from x again, which costs less than reading it and y would.
#pragma once

#include "pack.h"

struct Formula {
    float gain, beta, k;

    DEVICE float s(float squares) const { return math::fma(gain, squares, k); }
    DEVICE float normalised(float value, float s) const { return value * math::exp2(-beta * math::log2(s)); }
    // Times the normalised dy, it is a cell's term. With a tiny s, a term without the gain would overflow.
    DEVICE float weight(float x, float s) const { return gain * x * math::reciprocal(s); }
    DEVICE float dx(float x, float normalised_dy, float terms) const {
        return math::fma(-2 * beta * x, terms, normalised_dy);
    }
};
