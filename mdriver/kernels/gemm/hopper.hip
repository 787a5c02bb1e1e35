// fp16 and bf16 on Hopper's copy engine and wgmma. What lies beyond an operand arrives as zeros.
// The CLUSTER blocks of a cluster take tiles below each other, and each copies a share of b for all of them.
#include "../lib/tiles/hopper.h"
#include "epilogue.h"

// One step of an operand: a box for each of the sharers along the terms, or else one for every STEP lines.
template <u32 LINES, u32 SHARERS, class Panel>
DEVICE void copy(const TensorMap& map, u32 batch, u32 first_line, u32 term, Panel panel, AsyncBarrier& done) {
    constexpr u32 BOX = Panel::ALONG_TERMS ? LINES / SHARERS : STEP;
    UNROLL for (u32 first = 0; first < LINES; first += SHARERS * BOX) {
        const u32 own = first + (SHARERS > 1 ? rank_in_cluster() * BOX : 0), line = first_line + own;
        if (own < LINES)
            map.copy_box<SHARERS>(panel.at(own, 0), done, Panel::ALONG_TERMS ? term : line,
                                  Panel::ALONG_TERMS ? line : term, batch);
    }
}

template <class Visit> DEVICE void for_each_job(const Schedule& schedule, u32 clusters, Visit visit) {
    for (u32 number = block_index() / CLUSTER; number < schedule.jobs; number += clusters)
        visit(Job(schedule, number, CLUSTER, block_index() % CLUSTER));
}

KERNEL_RESIDENT(THREADS, RESIDENT)
#if CLUSTER > 1
__cluster_dims__(CLUSTER)
#endif
gemm_hopper(GRID_CONSTANT TensorMap a, GRID_CONSTANT TensorMap b, Result result, Schedule schedule, u32 clusters) {
    Ring<CLUSTER> ring(a, b);
    if (ring.wave_multiplies()) {
        for_each_job(schedule, clusters, [&](const Job& job) {
            prefetch_old(job, result, MULTIPLYING_WAVES * WAVE);
            WaveSums sums = {};
            ring.multiply(steps_of(job), sums);
            write_sums<GROUP_ROWS>(sums, ring.corner(), job, result, ring.passage());
        });
    } else if (elect_lane()) {
        for_each_job(schedule, clusters, [&](const Job& job) {
            NO_UNROLL for (u32 term = job.first_term; term < job.first_term + job.terms; term += STEP)
                ring.fill([&](Stage& stage, AsyncBarrier& filled) {
                    copy<TILE_ROWS, 1>(a, job.batch, job.first_row, term, stage.a(), filled);
                    copy<TILE_COLUMNS, CLUSTER>(b, job.batch, job.first_column, term, stage.b(), filled);
                });
        });
    }
}
