// Fast division, by a multiplication and a shift, for a divisor that the host knows. lib/divisor.py makes one.
#pragma once

#include "portable.h"

// For dividends below 2^31.
struct Divisor {
    u32 value, factor, shift;

    DEVICE u32 quotient(u32 dividend) const { return (u32(u64(dividend) * factor >> 32) + dividend) >> shift; }

    // Removes the lowest digit from `index`, and returns it.
    DEVICE u32 take_from(u32& index) const {
        const u32 rest = quotient(index), digit = index - rest * value;
        index = rest;
        return digit;
    }
};

DEVICE u32 at_most(u32 limit, u32 value) { return value < limit ? value : limit; }
