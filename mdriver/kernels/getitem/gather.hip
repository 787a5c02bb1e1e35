// Each row of the view of dx sums its own rows of dy, so dx is written once, and needs neither zeros nor atomics.
//
//   ROWS, TARGETS, INNER   dy is [outer][ROWS][INNER], and the view [outer][TARGETS][INNER]
//   FIRST, VIEW_AXES       where the view lies in dx
//   ACROSS                 threads along a row
//   RUNS, VEC              each has RUNS packs of VEC elements; several where packs are narrow
//   LANES                  threads that have the same columns, and share the rows of dy
#include "axes.h"
#include "entry.h"
#include "sums.h"

using T = TYPE;
using Own = Sums<RUNS * VEC>;
constexpr u32 PER_LANE = THREADS / LANES, LOADS = RUNS > 1 ? 1 : 4;

// Calls visit(run, its column).
template <class Visit> DEVICE void for_each_run(Index first, Visit visit) {
    UNROLL for (u32 run = 0; run < RUNS; ++run)
        if (const Index column = first + run * Index(ACROSS) * VEC; RUNS == 1 || column < INNER) visit(run, column);
}

DEVICE Own sum_of_rows(const T* dy, const Entry* entries, Range range, Index first_column) {
    Own sums = {};
    NO_UNROLL for (u32 first = range.begin + thread_index() / PER_LANE; first < range.end; first += LOADS * LANES) {
        Pack<T, VEC> packs[LOADS][RUNS] = {};
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            if (first + i * LANES >= range.end) continue;
            const T* row = dy + entries[first + i * LANES].row * Index(INNER);
            for_each_run(first_column, [&](u32 run, Index column) { packs[i][run] = Pack<T, VEC>::load(row + column); });
        }
        UNROLL for (u32 i = 0; i < LOADS; ++i)
            UNROLL for (u32 j = 0; j < RUNS * VEC; ++j) sums.of[j] += packs[i][j / VEC][j % VEC];
    }
    return sums;
}

// The first lane gets the total.
DEVICE Own add_lanes(Own sums) {
    __shared__ Own of_thread[LANES > 1 ? THREADS : 1];
    UNROLL for (u32 half = THREADS / 2; half >= PER_LANE; half /= 2) {
        if (half <= thread_index() && thread_index() < 2 * half) of_thread[thread_index()] = sums;
        barrier();
        if (thread_index() < half) sums += of_thread[thread_index() + half];
    }
    return sums;
}

KERNEL(THREADS) gather(const T* dy, const Entry* entries, const Range* ranges, T* dx, u64 rows) {
    const Index number = Index(block_index()) * PER_LANE + thread_index() % PER_LANE;
    const Index row = number / ACROSS, first_column = number % ACROSS * VEC;
    await_previous_launch();
    const Range range = row < rows ? ranges[row % TARGETS] : Range{};
    const Own sums = add_lanes(sum_of_rows(dy + row / TARGETS * (Index(ROWS) * INNER), entries, range, first_column));
    if (row >= rows || thread_index() >= PER_LANE) return;
    for_each_run(first_column, [&](u32 run, Index column) {
        const auto pack = Pack<T, VEC>::of([&](u32 i) { return sums.of[run * VEC + i]; });
        pack.store_global(view<VIEW_AXES>(dx + FIRST)(row * Index(INNER) + column));
    });
}
