// A row of x is read in aligned packs, whose elements outside it are masked like the target's.
//
//   CLASSES, POWER    C and p
//   STEP              1, or 2 where the first stride of each input is doubled
//   VEC, LOADS        elements in a pack, and packs that a thread has in flight
//   LANES             threads that share a row: up to a wave, or the block
//   PARTS, SPAN       blocks that share a row, and the packs of each
//   SUMS              whether the losses of all rows are added up
#include "../reduce/partials.h"
#include "narrow.h"

using T = TYPE;
constexpr u32 ROWS = THREADS / LANES;
constexpr bool ALIGNED = u64(CLASSES) * STEP % VEC == 0;

DEVICE float hinge(float v) { return v = math::at_least(0, v), POWER == 2 ? v * v : v; }

// This thread's part of a row's loss, without the factor.
DEVICE float loss_of(const T* x, const int64* t, const T* w, float margin, u64 row) {
    const u64 start = row * CLASSES * STEP;
    const u32 ahead = ALIGNED ? 0 : start % VEC;
    const u32 begin = (block_index() % PARTS * SPAN + thread_index() % LANES) * VEC;
    Pack<T, VEC> packs[LOADS];
    const auto load = [&](u32 first) {
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            const u32 at = first + i * LANES * VEC;
            packs[i] = at < ahead + CLASSES ? Pack<T, VEC>::load(x + (start - ahead) + at) : Pack<T, VEC>{};
        }
    };

    load(begin);  // ahead of the target's score, which takes two trips through memory
    const u64 given = t[row * STEP];
    const u32 target = given < CLASSES ? given : CLASSES - 1;  // so that no input makes it stray
    const float lead = margin - x[start + target], weight = w[u64(target) * STEP];
    float sum = 0;
    NO_UNROLL for (u32 first = begin;;) {
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            const u32 column = first + i * LANES * VEC - ahead;
            float of_pack = 0;
            UNROLL for (u32 j = 0; j < VEC; ++j)
                if (column + (CLASSES % VEC ? j : 0) < CLASSES && target - column != j) of_pack += hinge(lead + packs[i][j]);
            sum += of_pack;
        }
        first += LOADS * LANES * VEC;
        if (first - begin >= SPAN * VEC) return weight * sum;
        load(first);
    }
}

// Unless a row has one block and one loss, the results are partial sums.
KERNEL(THREADS) multimarginloss(
    const T* x, const int64* t, const T* w, void* results, float margin, float factor, u64 rows) {
    const u64 row = u64(block_index() / PARTS) * ROWS + thread_index() / LANES;
    const float loss = row < rows ? factor * loss_of(x, t, w, margin, row) : 0;
    if constexpr (SUMS || PARTS > 1) {
        leave_partial_sum(static_cast<float*>(results), loss);
    } else {
        const Sums<1> total = ROWS == 1 ? reduce_across_block<THREADS>(Sums<1>{loss}, SumOp{})
                                        : add_across_lanes<LANES < WAVE ? LANES : WAVE>(Sums<1>{loss});
        if (row < rows && thread_index() % LANES == 0) static_cast<T*>(results)[row] = rounded<T>(total.of[0]);
    }
}
