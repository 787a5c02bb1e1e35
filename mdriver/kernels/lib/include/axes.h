// From an element's number to its offset in memory, for a shape that is a constant. lib/axes.py writes those.
// Constant: INDEX_T, which can hold every offset.
#pragma once

#include "portable.h"

using Index = INDEX_T;

// Pairs of a length and a stride, the fastest axis first. The last length does not count.
template <u64... PAIRS> struct Axes {
    static DEVICE Index offset(Index) { return 0; }
};
template <u64 SIZE, u64 STRIDE, u64... SLOWER> struct Axes<SIZE, STRIDE, SLOWER...> {
    static DEVICE Index offset(Index number) {
        if constexpr (sizeof...(SLOWER) == 0) return number * Index(STRIDE);
        else return number % Index(SIZE) * Index(STRIDE) + Axes<SLOWER...>::offset(number / Index(SIZE));
    }
};

// A function from an element's number to its address.
template <u64... PAIRS, class Element> DEVICE auto view(Element* tensor) {
    return [=](Index number) { return tensor + Axes<PAIRS...>::offset(number); };
}
