// The reduction after split-K: it adds up the partial sums. The order is fixed, so results are deterministic. A thread
// has RUN adjacent sums. Where there are many splits of few sums, `sharers` threads divide the splits.
#pragma once

#include "sum.h"
#include "vector.h"

constexpr u32 AT_ONCE = 8;  // loads in flight

using Run = Vector<Sum, RUN>;

DEVICE void add(Run& total, Run more) {
    UNROLL for (u32 i = 0; i < RUN; ++i) total.of[i] += more.of[i];
}

// The result has `partials` as [split][count], and its `count`. All threads call write(offset, run, is_own) together,
// and `is_own` tells those that have totals to write.
template <class Offset, class Result, class Write>
DEVICE void reduce_splits(const Result& result, u32 splits, u32 sharers, u32 blocks, Write write) {
    __shared__ Run totals[THREADS];
    const u32 thread = thread_index(), lanes = THREADS / sharers;
    allow_next_launch();
    await_previous_launch();
    for (Offset first = Offset(block_index()) * lanes * RUN; first < result.count; first += blocks * lanes * RUN) {
        const Offset offset = first + thread % lanes * RUN;
        Run total = {};
        const u32 own_splits = offset < result.count ? splits : 0;
        for (u32 batch = thread / lanes; batch < own_splits; batch += AT_ONCE * sharers) {
            Run terms[AT_ONCE] = {};
            UNROLL for (u32 i = 0, split = batch; i < AT_ONCE; ++i, split += sharers)
                if (split < own_splits) terms[i] = Run::load(result.partials + split * result.count + offset);
            UNROLL for (const Run& term : terms) add(total, term);
        }
        for (u32 half = THREADS / 2; half >= lanes; half /= 2) {
            totals[thread] = total;
            barrier();
            if (thread < half) add(total, totals[thread + half]);
            barrier();
        }
        write(offset, total, thread < lanes && offset < result.count);
    }
}
