// Gives a few terms of each sum values of their own. host_ref/lib/data.py describes the marks.
#include "distribution.h"

struct Marks {
    u64 groups, outer, sums, inner;
    u32 each, count;
    u64 positions[MOST_MARKED];
};

KERNEL(THREADS) mark(TYPE* tensor, GRID_CONSTANT Marks m, Distribution d, u32 blocks) {
    const u64 total = m.groups * m.sums * m.each;
    for (u64 mark = block_index() * THREADS + thread_index(); mark < total; mark += blocks * THREADS) {
        const u64 sum = m.groups * m.sums - 1 - mark / m.each, position = m.positions[mark % m.count];
        const u64 index = ((sum / m.sums * m.outer + position / m.inner) * m.sums + sum % m.sums) * m.inner;
        tensor[index + position % m.inner] = element_of(d, mark, 0, d.ladder[0]);
    }
}
