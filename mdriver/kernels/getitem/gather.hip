// Each pack of the view of dx sums its own rows of dy, so dx is written once, and needs neither zeros nor atomics.
//
//   ROWS, TARGETS, INNER    dy is [outer][ROWS][INNER], and the view [outer][TARGETS][INNER]
//   FIRST, VIEW_AXES        where the view lies in dx
//   VEC                     elements in a pack
//   LANES                   threads that share a pack's rows
#include "axes.h"
#include "range.h"
#include "sums.h"

using T = TYPE;
constexpr u32 PACKS = THREADS / LANES, LOADS = 4;

DEVICE Sums<VEC> sum_of_rows(const T* dy, const u32* sources, Range range) {
    Sums<VEC> sums = {};
    NO_UNROLL for (u32 first = range.begin + thread_index() / PACKS; first < range.end; first += LOADS * LANES) {
        Pack<T, VEC> rows[LOADS] = {};
        UNROLL for (u32 i = 0; i < LOADS; ++i)
            if (first + i * LANES < range.end)
                rows[i] = Pack<T, VEC>::load(dy + sources[first + i * LANES] * Index(INNER));
        UNROLL for (u32 i = 0; i < LOADS; ++i)
            UNROLL for (u32 j = 0; j < VEC; ++j) sums.of[j] += rows[i][j];
    }
    return sums;
}

// The first lane gets the total.
DEVICE Sums<VEC> add_lanes(Sums<VEC> sums) {
    __shared__ Sums<VEC> of_thread[LANES > 1 ? THREADS : 1];
    UNROLL for (u32 half = THREADS / 2; half >= PACKS; half /= 2) {
        if (half <= thread_index() && thread_index() < 2 * half) of_thread[thread_index()] = sums;
        barrier();
        if (thread_index() < half) sums += of_thread[thread_index() + half];
    }
    return sums;
}

KERNEL(THREADS) gather(const T* dy, const u32* sources, const Range* ranges, T* dx, u64 elements) {
    const Index element = (Index(block_index()) * PACKS + thread_index() % PACKS) * VEC, row = element / Index(INNER);
    const Index column = row / TARGETS * (Index(ROWS) * INNER) + element % Index(INNER);
    await_previous_launch();
    const Range range = element < elements ? ranges[row % TARGETS] : Range{};
    const Sums<VEC> sums = add_lanes(sum_of_rows(dy + column, sources, range));
    if (element < elements && thread_index() < PACKS)
        Pack<T, VEC>::of([&](u32 i) { return sums.of[i]; }).store_global(view<VIEW_AXES>(dx + FIRST)(element));
}
