// One wave copies two square matrices into panels, and multiplies their second 16 lines: as they are, and transposed.
#include "matrix.h"

using Sum = Choose<SAME<TYPE, int8>, int, float>;
constexpr u32 STEP = ROW_BYTES / sizeof(TYPE), ROW_SUMS = ROW_BYTES / sizeof(Sum);

// The last chunk of each row is replaced by zeros.
template <bool THROUGH_L1> DEVICE void copy_rows(SwizzledRows rows, const TYPE* matrix) {
    for (u32 chunk = lane_index(); chunk < STEP * ROW_CHUNKS; chunk += WAVE) {
        char* const target = rows.at(chunk / ROW_CHUNKS, chunk % ROW_CHUNKS * CHUNK_BYTES);
        ChunkCopy<THROUGH_L1> copy;
        copy.start(target, matrix, chunk * CHUNK_BYTES / sizeof(TYPE), chunk % ROW_CHUNKS < ROW_CHUNKS - 1);
        copy.finish(target);
    }
    commit_copies();
}

template <class Panel> DEVICE Accumulator<Sum> product(Panel a, Panel b) {
    Accumulator<Sum> sums = {};
    NO_UNROLL for (u32 slice = 0; slice < ROW_BYTES / SLICE_BYTES; ++slice)
        multiply_add<TYPE>(sums, load_fragment<ROWS>(a, TILE, slice), load_fragment<COLUMNS>(b, TILE, slice));
    return sums;
}

KERNEL(WAVE) check_matrix(Sum* out, const TYPE* a, const TYPE* b) {
    __shared__ Chunk chunks[2 * STEP + TILE][ROW_CHUNKS];
    const auto rows_from = [&](u32 row) { return SwizzledRows{reinterpret_cast<char*>(chunks[row])}; };
    const SwizzledRows a_rows = rows_from(0), b_rows = rows_from(STEP), results = rows_from(2 * STEP);
    copy_rows<false>(a_rows, a), copy_rows<true>(b_rows, b);
    await_copies<0>();
    barrier();
    store_sums<Sum>(product<Panel<TYPE, true>>({a_rows}, {b_rows}), results, 0);
    store_sums<Sum>(product<Panel<TYPE, false>>({a_rows}, {b_rows}), results, TILE);
    wave_barrier();
    for (u32 i = lane_index(); i < TILE * ROW_SUMS; i += WAVE)
        out[i] = *reinterpret_cast<const Sum*>(results.at(i / ROW_SUMS, i % ROW_SUMS * sizeof(Sum)));
}
