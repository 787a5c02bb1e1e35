// The eight operations, on a partial result.
#pragma once

#include "narrow.h"

enum Operation { SUM, PRODUCT, MIN, MAX, MAX_ABS, MEAN, NORM1, NORM2 };
constexpr bool SELECTS = OPERATION == MIN || OPERATION == MAX || OPERATION == MAX_ABS;

using Real = Choose<SAME<REAL_T, fp64>, double, float>;

// Equal values do not beat each other, and nor do two NaNs.
DEVICE bool beats(Real challenger, Real holder) {
    const bool no_worse = OPERATION == MIN ? holder <= challenger : holder >= challenger;
    return !no_worse & (NAN_WINS ? holder == holder : challenger == challenger);
}

// What any term replaces, or equals.
DEVICE Real identity() {
    constexpr u32 NOT_A_NUMBER = 0x7FC00000, INFINITE = 0x7F800000, NEGATIVE = 0x80000000;
    if constexpr (!SELECTS) return OPERATION == PRODUCT;
    else return bit_cast<float>(!NAN_WINS ? NOT_A_NUMBER : OPERATION == MIN ? INFINITE : INFINITE | NEGATIVE);
}

DEVICE Real term_of(Real x) {
    if constexpr (FIRST && NAN_IS_ZERO) return x == x ? x : 0;
    else if constexpr (FIRST && OPERATION == NORM2) return x * x;
    else if constexpr (FIRST && (OPERATION == MAX_ABS || OPERATION == NORM1)) return math::abs(x);
    else return x;
}

DEVICE Real result_of(Real total) {
    if constexpr (OPERATION == MEAN) return total * Real(1.0 / TERMS);
    else if constexpr (OPERATION == NORM2) return math::sqrt(total);
    else return total;
}

template <class T> DEVICE T stored_as(Real value) {
    if constexpr (SAME<T, fp64>) return value;
    else return rounded<T>(value);
}

struct Partial {
    Real value = identity();
    u32 position = 0;  // right as it is if no term beats the identity

    // Terms come in the order of their positions.
    DEVICE void take(Real term, u32 at) {
        if constexpr (OPERATION == PRODUCT) value *= term;
        else if constexpr (!SELECTS) value += term;
        else if (beats(term, value)) value = term, position = at;
    }

    DEVICE void merge(Partial other) {
        if constexpr (!POSITIONS) take(other.value, 0);
        else if (beats(other.value, value) | (!beats(value, other.value) & (other.position < position))) *this = other;
    }
};
