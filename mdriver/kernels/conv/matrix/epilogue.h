// From a wave's sums to the result.
#pragma once

#include "../../lib/tiles/passage.h"
#include "product.h"

// What passes through shared memory, and how many of them a lane writes at once.
using Passing = Choose<ENDING == FINISHED, RESULT_T, Sum>;
constexpr u32 RUN =
    INTO_PLANES && PLANE_RUN * sizeof(Passing) < CHUNK_BYTES ? PLANE_RUN : CHUNK_BYTES / sizeof(Passing);
using Run = Vector<Passing, RUN>;

DEVICE void write_run(const Result& result, u32 part, Offset offset, Run run) {
#if ENDING == FINISHED
    run.store_global(result.tensor + offset);
#elif ENDING == BLENDED
    result.write(offset, run);
#else
    run.store_global(result.parts + part * result.count + offset);
#endif
}

// The wave's sums begin at that row and column of the job's tile, and lie ROW_PITCH rows below each other.
template <u32 ROW_PITCH, u32 DOWN, u32 ACROSS>
DEVICE void write_sums(const SumTile<Sum> (&sums)[DOWN][ACROSS], Spot corner, const Job& job, const Result& result,
                       WaveRows& own) {
    hand_out<Passing, RUN, ROW_PITCH>(
        sums, own,
        [&](u32 row) { return job.target_of_row(corner.line + row); },
        [&](u32 column) { return job.target_of_column(corner.along + column); },
        [&](Target row, Target column, Run run) { write_run(result, job.part, row.offset + column.offset, run); });
}
