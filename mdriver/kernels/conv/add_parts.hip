// Finishes sums that blocks have left in parts. The order is fixed, so results repeat.
// A thread has RUN adjacent sums; where there are many parts of few sums, `sharers` threads divide the parts.
#include "arithmetic.h"

using Run = Vector<Sum, RUN>;

DEVICE void add(Run& total, Run more) {
    UNROLL for (u32 i = 0; i < RUN; ++i) total.of[i] += more.of[i];
}

KERNEL(THREADS) conv_add_parts(Result result, u32 parts, u32 sharers, u32 blocks) {
    __shared__ Run totals[THREADS];
    const u32 thread = thread_index(), lanes = THREADS / sharers;
    allow_next_launch();
    await_previous_launch();
    for (Offset first = Offset(block_index()) * lanes * RUN; first < result.count; first += blocks * lanes * RUN) {
        const Offset offset = first + thread % lanes * RUN;
        Run total = {};
        if (offset < result.count)
            _Pragma("unroll 8") for (u32 part = thread / lanes; part < parts; part += sharers)
                add(total, Run::load(result.parts + part * result.count + offset));
        if (sharers > 1) {
            totals[thread] = total;
            barrier();
            if (thread < lanes)
                for (u32 other = 1; other < sharers; ++other) add(total, totals[other * lanes + thread]);
            barrier();
        }
        if (thread < lanes && offset < result.count) result.write(offset, total);
    }
}
