// Where sums go: blended into c, or with split-K into the workspace, as partial sums.
#pragma once

#include "pack.h"
#include "vector.h"

using Offset = Choose<WIDE, u64, u32>;

// The values of OUTPUT_MODE.
#define SCALED 1   // by alpha
#define BLENDED 2  // with beta too
#define SPLIT_K 3  // left for add_parts.hip

struct Result {
    RESULT_T* tensor;
    float* partials;  // [split][count]
    u64 count;
    float alpha, beta;

    // With a beta of 0 the old elements are not read, as they may be NaN.
    template <u32 N> DEVICE Pack<RESULT_T, N> old(Offset offset) const {
        if constexpr (OUTPUT_MODE == BLENDED) return Pack<RESULT_T, N>::load(tensor + offset);
        else return {};
    }

    template <u32 N> DEVICE void write(u32 split, Offset offset, Vector<float, N> sums, Pack<RESULT_T, N> old) const {
        const auto element = [&](u32 i) {
            return OUTPUT_MODE == BLENDED ? math::fma(beta, old[i], alpha * sums.of[i]) : alpha * sums.of[i];
        };
        if constexpr (OUTPUT_MODE == SPLIT_K) sums.store_global(partials + split * count + offset);
        else Pack<RESULT_T, N>::of(element).store_global(tensor + offset);
    }

    template <u32 N> DEVICE void write(Offset offset, Vector<float, N> sums) const {
        write(0, offset, sums, old<N>(offset));
    }
};
