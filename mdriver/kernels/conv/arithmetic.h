// How a convolution's elements are read, multiplied and written: in fp32, or for int8 in 32-bit integers.
#pragma once

#include "fused.h"

#ifndef MENDS
#define MENDS 0  // see mender.h
#endif

// A long sum, added up in chunks so that its rounding does not pile up.
template <u32 CHUNK> class ChunkedSum {
public:
    DEVICE void add(Sum a, Sum b) {
        chunk = multiply_add(a, b, chunk);
        if (++terms % CHUNK == 0) earlier += chunk, chunk = 0;
    }
    DEVICE Sum total() const { return earlier + chunk; }

private:
    Sum earlier = 0, chunk = 0;
    u32 terms = 0;
};

DEVICE int nearest_int(double value) {
    return value >= 2147483647.0    ? 2147483647
           : value <= -2147483648.0 ? -2147483647 - 1
                                    : int(value + (value < 0 ? -0.5 : 0.5));
}

// Where sums go: through the epilogue and blended into the result, or with split-K into the workspace, as partial sums.
struct Result {
    RESULT_T* tensor;
    Sum* partials;  // [split][count], or null
    u64 count;
    float alpha, beta;
    Epilogue epilogue;

    template <class Value> DEVICE void write(Offset offset, Value sum) const {
        store(offset, epilogue.finish(sum, offset, epilogue.of_channel_at(offset)));
    }

    // For a value that has been through the epilogue.
    template <class T = RESULT_T, class Value> DEVICE void store(Offset offset, Value value) const {
        T& element = tensor[offset];
        // With a beta of 0 the old element is not read, as it may be NaN.
        if constexpr (!SAME<T, int32>)
            element = rounded<T>(beta == 0 ? alpha * value : math::fma(beta, element, alpha * value));
        else if (SAME<Value, int> && alpha == 1 && beta == 0) element = value;
        else element = nearest_int(double(alpha) * value + (beta == 0 ? 0 : double(beta) * element));
    }

    template <u32 N> DEVICE Vector<RESULT_T, N> old(Offset offset) const {
        return beta != 0 ? Vector<RESULT_T, N>::load(tensor + offset) : Vector<RESULT_T, N>{};
    }

    // A kernel that mends keeps the old element where a sum is NaN, since it will blend that again.
    template <u32 N> DEVICE void write(Offset offset, Vector<Sum, N> sums, Vector<RESULT_T, N> old) const {
        Vector<RESULT_T, N> elements = old;
        UNROLL for (u32 i = 0; i < N; ++i) {
            const Sum value = epilogue.finish(sums.of[i], offset + i, epilogue.of_channel_at(offset + i));
            Result{elements.of, nullptr, N, alpha, beta}.store(i, value);
            if (MENDS && is_nan(sums.of[i])) elements.of[i] = old.of[i];
        }
        elements.store_global(tensor + offset);
    }

    DEVICE void write_partial(u32 split, Offset offset, Sum sum) const {
        if (partials) partials[split * count + offset] = sum;
        else write(offset, sum);
    }
};
