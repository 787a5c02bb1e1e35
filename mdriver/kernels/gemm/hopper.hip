// fp16 and bf16 on Hopper's copy engine and wgmma. What lies beyond an operand arrives as zeros.
#include "../tiles/hopper.h"
#include "epilogue.h"

// One step of an operand: a single box along the terms, or else one for every STEP lines.
template <u32 LINES, class Panel>
DEVICE void copy(const TensorMap& map, u32 batch, u32 first_line, u32 term, Panel panel, AsyncBarrier& done) {
    if constexpr (Panel::ALONG_TERMS) map.copy_box(panel.start, done, term, first_line, batch);
    else UNROLL for (u32 line = 0; line < LINES; line += STEP)
        map.copy_box(panel.at(line, 0), done, first_line + line, term, batch);
}

KERNEL_RESIDENT(THREADS, RESIDENT) gemm_hopper(
    GRID_CONSTANT TensorMap a, GRID_CONSTANT TensorMap b, Result result, Schedule schedule, u32 blocks) {
    Ring ring(a, b);
    if (ring.wave_multiplies()) {
        for (u32 number = block_index(); number < schedule.jobs; number += blocks) {
            const Job job(schedule, number);
            prefetch_old(job, result, MULTIPLYING_WAVES * WAVE);
            WaveSums sums = {};
            ring.multiply(steps_of(job), sums);
            write_sums<GROUP_ROWS>(sums, ring.corner(), job, result, ring.passage());
        }
    } else if (elect_lane()) {
        for (u32 number = block_index(); number < schedule.jobs; number += blocks) {
            const Job job(schedule, number);
            NO_UNROLL for (u32 term = job.first_term; term < job.first_term + job.terms; term += STEP)
                ring.fill([&](Stage& stage, AsyncBarrier& filled) {
                    copy<TILE_ROWS>(a, job.batch, job.first_row, term, stage.a(), filled);
                    copy<TILE_COLUMNS>(b, job.batch, job.first_column, term, stage.b(), filled);
                });
        }
    }
}
