// Values as unsigned keys in the same order, and the rows that hold them.
// Constants: TYPE; a row has LENGTH values, PITCH apart; ROW_AXES gives its start.
#pragma once

#include "axes.h"
#include "narrow.h"

using T = TYPE;
constexpr u32 BITS = 8 * sizeof(T), LAST_KEY = ~0u >> (32 - BITS);

// -0 equals 0, and every NaN comes last.
DEVICE u32 key_of(T value) {
    constexpr u32 SIGN = 1u << (BITS - 1), INFINITE = SAME<T, fp16> ? 0x7C00 : 0x7F800000u >> (32 - BITS);
    const u32 bits = bit_cast<Choose<BITS == 32, u32, u16>>(value), size = bits & ~SIGN;
    return size > INFINITE ? LAST_KEY : bits & SIGN ? SIGN - size : SIGN + size;
}

struct Row {
    const Index number;
    const T* const values;

    DEVICE Row(const T* x, Index number) : number(number), values(x + Axes<ROW_AXES>::offset(number)) {}
    DEVICE T operator[](u32 position) const { return values[position * Index(PITCH)]; }

    DEVICE void select(u32 position, T* y, int64* indices) const {
        y[number] = (*this)[position], indices[number] = position;
    }
};
