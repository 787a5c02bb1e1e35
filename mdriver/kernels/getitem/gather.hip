// Each pack of the view of dx sums its own rows of dy, so dx is written once, and needs neither zeros nor atomics.
//
//   ROWS, TARGETS, INNER   dy is [outer][ROWS][INNER], and the view [outer][TARGETS][INNER]
//   FIRST, VIEW_AXES       where the view lies in dx
//   VEC, PIECE             elements in a store, and in a load. If those differ, a pack may span two targets
//   LANES                  threads that have the same pack, and share the rows of dy
#include "axes.h"
#include "entry.h"
#include "sums.h"

using T = TYPE;
constexpr u32 PACKS = THREADS / LANES, PIECES = VEC / PIECE, LOADS = PIECES > 2 ? 1 : 4;

// To the elements from `begin` to `end` of a pack. The first of those is in this `column` of this `row` of the view.
DEVICE void add_rows(Sums<VEC>& sums, u32 begin, u32 end, const T* dy, const Entry* entries, const Range* ranges,
                     Index row, Index column) {
    const Range range = ranges[row % TARGETS];
    dy += row / TARGETS * (Index(ROWS) * INNER) + column;
    NO_UNROLL for (u32 first = range.begin + thread_index() / PACKS; first < range.end; first += LOADS * LANES) {
        Pack<T, PIECE> pieces[LOADS][PIECES] = {};
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            if (first + i * LANES >= range.end) continue;
            const T* source = dy + entries[first + i * LANES].row * Index(INNER) - begin;
            UNROLL for (u32 j = 0; j < VEC; j += PIECE)
                if (begin <= j && j < end) pieces[i][j / PIECE] = Pack<T, PIECE>::load(source + j);
        }
        UNROLL for (u32 i = 0; i < LOADS; ++i)
            UNROLL for (u32 j = 0; j < VEC; ++j) sums.of[j] += pieces[i][j / PIECE][j % PIECE];
    }
}

// The first lane gets the total.
DEVICE void add_lanes(Sums<VEC>& sums) {
    __shared__ Sums<VEC> of_thread[LANES > 1 ? THREADS : 1];
    UNROLL for (u32 half = THREADS / 2; half >= PACKS; half /= 2) {
        if (half <= thread_index() && thread_index() < 2 * half) of_thread[thread_index()] = sums;
        barrier();
        if (thread_index() < half) sums += of_thread[thread_index() + half];
    }
}

KERNEL(THREADS) gather(const T* dy, const Entry* entries, const Range* ranges, T* dx, u64 elements) {
    const Index first = (Index(block_index()) * PACKS + thread_index() % PACKS) * VEC;
    const Index row = first / Index(INNER), column = first % Index(INNER);
    const u32 in_row = PIECES == 1 || INNER - column >= VEC ? VEC : INNER - column;
    Sums<VEC> sums = {};
    await_previous_launch();
    if (first < elements) add_rows(sums, 0, in_row, dy, entries, ranges, row, column);
    if (in_row < VEC && first + in_row < elements) add_rows(sums, in_row, VEC, dy, entries, ranges, row + 1, 0);
    add_lanes(sums);
    if (first >= elements || thread_index() >= PACKS) return;
    T* const target = view<VIEW_AXES>(dx + FIRST)(first);
    if (PIECES == 1 || first + VEC <= elements) {
        Pack<T, VEC>::of([&](u32 i) { return sums.of[i]; }).store_global(target);
    } else {
        UNROLL for (u32 i = 0; i < VEC; ++i)
            if (i < in_row) target[i] = rounded<T>(sums.of[i]);
    }
}
