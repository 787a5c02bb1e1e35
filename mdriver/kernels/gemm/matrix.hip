// fp16 and bf16 on the wave-level matrix product. The operands' rows are whole chunks, if need be by pad.hip.
#include "../lib/tiles/portable.h"
#include "epilogue.h"

// A job's part of an operand, as tiles/gather.h asks for it.
template <bool ALONG_TERMS> class Source {
public:
    DEVICE Source(const Operand& operand, const Job& job, Offset first_line, u32 lines)
        : operand(operand), first(operand.at<ALONG_TERMS>(job.batch, first_line, job.first_term)), lines(lines),
          terms(job.terms) {}

    DEVICE const TYPE* elements() const { return first; }

    // Lines beyond the operand repeat its last, and their sums are never written.
    DEVICE Offset line_at(u32 line) const {
        return operand.offset_of<ALONG_TERMS>(at_most(ALONG_TERMS ? lines - 1 : (lines - 1) / CHUNK * CHUNK, line), 0);
    }

    DEVICE Target chunk_at(Offset line, u32 step, u32 term) const {
        return {line + operand.offset_of<ALONG_TERMS>(0, step * STEP + term), step * STEP + term < terms};
    }

private:
    const Operand operand;
    const TYPE* const first;
    const u32 lines, terms;
};

KERNEL_RESIDENT(THREADS, RESIDENT) gemm_matrix(Operand a, Operand b, Result result, Schedule schedule) {
    const Job job(schedule, block_index());
    const Source<A_ALONG_TERMS> rows(a, job, job.first_row, job.rows);
    const Source<B_ALONG_TERMS> columns(b, job, job.first_column, job.columns);
    prefetch_old(job, result, THREADS);
    WaveSums sums = {};
    multiply(rows, columns, steps_of(job), sums);
    write_sums<TILE>(sums, wave_corner(), job, result, wave_passage());
}
