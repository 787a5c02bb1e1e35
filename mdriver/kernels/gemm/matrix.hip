// fp16 and bf16 on the wave-level matrix product. The operands' rows are whole chunks, if need be by pad.hip.
#include "../lib/tiles/portable.h"
#include "epilogue.h"

// A work tile's part of an operand, as lib/tiles/gather.h asks for it.
template <bool K_MAJOR> class Source {
public:
    DEVICE Source(const Operand& operand, const WorkTile& work, Offset first_line, u32 lines)
        : operand(operand), first(operand.at<K_MAJOR>(work.batch, first_line, work.first_term)), lines(lines),
          terms(work.terms) {}

    DEVICE const TYPE* elements() const { return first; }

    // Lines beyond the operand repeat its last, and their sums are never written.
    DEVICE Offset line_at(u32 line) const {
        return operand.offset_of<K_MAJOR>(at_most(K_MAJOR ? lines - 1 : (lines - 1) / CHUNK * CHUNK, line), 0);
    }

    DEVICE Target chunk_at(Offset line, u32 step, u32 term) const {
        return {line + operand.offset_of<K_MAJOR>(0, step * STEP + term), step * STEP + term < terms};
    }

private:
    const Operand operand;
    const TYPE* const first;
    const u32 lines, terms;
};

KERNEL_RESIDENT(THREADS, RESIDENT) gemm_matrix(Operand a, Operand b, Result result, Schedule schedule) {
    const WorkTile work(schedule, block_index());
    const Source<A_K_MAJOR> rows(a, work, work.first_row, work.rows);
    const Source<B_K_MAJOR> columns(b, work, work.first_column, work.columns);
    prefetch_old(work, result, THREADS);
    WaveAccumulators sums = {};
    multiply(rows, columns, steps_of(work), sums);
    write_sums<TILE>(sums, wave_corner(), work, result, wave_epilogue_buffer());
}
