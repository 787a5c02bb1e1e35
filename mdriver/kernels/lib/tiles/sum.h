// How the terms of a product are read and added up: in fp32, or for int8 in 32-bit integers.
#pragma once

#include "narrow.h"

using Sum = Choose<SAME<RESULT_T, int32>, int, float>;

// A stored element as the arithmetic sees it: converted to `As` first, if that is another type.
template <class As, class T> DEVICE Sum operand(T stored) {
    if constexpr (SAME<As, T>) return stored;
    else return rounded<As>(stored);
}

DEVICE bool is_nan(float value) { return value != value; }
DEVICE bool is_finite(float value) { return math::abs(value) <= 0x1.FFFFFEp127f; }

DEVICE float multiply_add(float a, float b, float sum) { return math::fma(a, b, sum); }
DEVICE int multiply_add(int a, int b, int sum) { return u32(a * b) + u32(sum); }
