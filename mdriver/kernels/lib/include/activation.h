// The activations that MIOpen can fuse, in the order of their ids, and their derivatives.
#pragma once

#include "portable.h"

enum ActivationKind { IDENTITY, LOGISTIC, TANH, RELU, SOFTPLUS, ABS, POWER, CLIPPED_RELU, LEAKY_RELU, ELU, CLAMP };

namespace math {
// These use the one-instruction functions, or in 16 bits the arithmetic would take longer than the memory.
constexpr float LOG2_E = 1.44269504f, LN_2 = 0.693147181f;

DEVICE float decay(float v) { return exp2(abs(v) * -LOG2_E); }

// decay(v) - 1. Near zero that subtraction would cancel. Both sides are computed, since a wave's lanes seldom agree.
DEVICE float decay_less_one(float v) {
    const float u = -abs(v), far = decay(v) - 1;
    float series = 1.0f / 5040, coefficient = series;
    UNROLL for (int k = 7; k > 1; --k) series = fma(series, u, coefficient *= k);
    return u < -0.35f ? far : u * series;
}

DEVICE float logistic(float v) { return reciprocal(1 + exp2(v * -LOG2_E)); }

// Where e is small, adding 1 would lose its digits.
DEVICE float softplus(float v) {
    const float e = decay(v), series = fma(fma(1.0f / 3, e, -0.5f), e, 1);
    return e < 0x1p-7f ? fma(e, series, at_least(0, v)) : fma(LN_2, log2(1 + e), at_least(0, v));
}

// Times the square of `root`. That factor costs nothing here, and cannot overflow as it might on a parameter.
DEVICE float logistic_slope(float v, float root = 1) {
    const float e = decay(v), y = reciprocal(fma(1 / root, e, 1 / root));
    return e * y * y;
}

DEVICE float tanh(float v) {
    const float e = decay_less_one(2 * v);
    return (v < 0 ? e : -e) * reciprocal(e + 2);
}

DEVICE float positive_power(float base, float exponent) { return base <= 0 ? 0 : exp2(exponent * log2(base)); }
}  // namespace math

template <ActivationKind KIND> struct Activation {
    float alpha, beta, gamma;

    DEVICE float operator()(float v) const {
        using namespace math;
        switch (KIND) {
            case LOGISTIC: return logistic(v);
            case TANH: return beta * math::tanh(alpha * v);
            case RELU: return at_least(0, v);
            case SOFTPLUS: return softplus(v);
            case ABS: return math::abs(v);
            case POWER: return positive_power(math::fma(beta, v, alpha), gamma);
            case CLIPPED_RELU: return at_most(alpha, at_least(0, v));
            case LEAKY_RELU: return v > 0 ? v : alpha * v;
            case ELU: return math::fma(alpha, decay_less_one(at_most(0, v)), at_least(0, v));
            case CLAMP: return at_least(alpha, at_most(beta, v));
            default: return v;
        }
    }

    DEVICE float slope(float v) const {
        using namespace math;
        switch (KIND) {
            case LOGISTIC: return logistic_slope(v);
            case TANH: return alpha * beta * logistic_slope(2 * alpha * v, 2);
            case RELU: return v > 0;
            case SOFTPLUS: return logistic(v);
            case ABS: return v > 0 ? 1 : -1;
            case POWER: return gamma * beta * positive_power(math::fma(beta, v, alpha), gamma - 1);
            case CLIPPED_RELU: return 0 < v && v <= alpha;
            case LEAKY_RELU: return v > 0 ? 1 : alpha;
            case ELU: return v > 0 ? 1 : alpha * decay(v);
            case CLAMP: return alpha < v && v <= beta;
            default: return 1;
        }
    }
};
