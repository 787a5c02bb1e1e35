// Constants: x is [samples][SLOPES][INNER].
#pragma once

#include "../lib/elementwise/share.h"

// y of x, and dx of dy.
DEVICE float leak(float value, float x, float slope) { return x > 0 ? value : slope * value; }
DEVICE float term_of_dw(float x, float dy) { return x > 0 ? 0 : x * dy; }

// The slope of each of a share's elements.
template <u32 R, u32 LENGTH> DEVICE auto slopes_of(Share<R, LENGTH> share, const T* w) {
    struct {
        float of[R * LENGTH];
    } slopes;
    const auto slope = [&](u32 i) { return float(w[share.index(i) / Index(INNER) % SLOPES]); };
    UNROLL for (u32 first = 0; first < R * LENGTH; first += LENGTH) {
        const Index position = share.index(first) % Index(INNER);
        const float early = slope(first), late = slope(first + LENGTH - 1);
        UNROLL for (u32 i = 0; i < LENGTH; ++i) {
            if constexpr (SLOPES == 1 || INNER % LENGTH == 0) slopes.of[first + i] = early;
            else if constexpr (INNER < LENGTH) slopes.of[first + i] = slope(first + i);
            else slopes.of[first + i] = position + i < INNER ? early : late;
        }
    }
    return slopes;
}
