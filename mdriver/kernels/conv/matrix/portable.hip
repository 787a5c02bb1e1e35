// Every direction on the wave-level matrix product.
#include "../../lib/tiles/portable.h"
#include "epilogue.h"
#include "source.h"
#include "wave_epilogue.h"

KERNEL_RESIDENT(THREADS, RESIDENT) conv_matrix(OperandA a, OperandB b, Result result, GRID_CONSTANT Product product) {
    const u32 phases = PHASED ? product.phases.volume() : 1;
    const Job job(product, block_index() / phases, block_index() % phases);
    const Source<OperandA, A_ALONG_TERMS> rows = {a, job, job.first_row};
    const Source<OperandB, B_ALONG_TERMS> columns = {b, job, job.first_column};
    WaveSums sums = {};
    multiply(rows, columns, job.steps, sums);
    WaveEpilogue<TILE, DOWN, ACROSS>(result.epilogue, job, wave_corner(), wave_passage()).finish(sums);
    write_sums<TILE>(sums, wave_corner(), job, result, wave_passage());
}
