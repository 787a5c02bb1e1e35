// Short rows whose ranges are not aligned. A block assembles ROWS rows of y in shared memory. That is a multiple of a
// vector, so they begin aligned in every tensor. Constants: ROW and LENGTHS, as in cat.hip.
#include "pack.h"
#include "vector.h"

using T = TYPE;
constexpr u32 WIDE = 16 / sizeof(T), PIECE = WIDE / 2;  // with whole vectors, lanes would meet in fewer banks

template <u64... LENGTH> struct Inputs {
    const T* tensors[sizeof...(LENGTH)];
};

// Copies an input to the columns from START on, and the LATER inputs while its loads are in flight.
// The last piece may pass the tensor's end, but being aligned, it stays on the same page.
template <u32 START, u32 LENGTH, u32... LATER> DEVICE void assemble(T* tile, const T* const* x, u64 first_row, u32 rows) {
    constexpr u32 LOADS = (ROWS * LENGTH + THREADS * PIECE - 1) / (THREADS * PIECE);
    const auto first = [](u32 load) { return (load * THREADS + thread_index()) * PIECE; };
    Vector<T, PIECE> pieces[LOADS];
    UNROLL for (u32 load = 0; load < LOADS; ++load)
        if (first(load) < rows * LENGTH) pieces[load] = Vector<T, PIECE>::load(*x + first_row * LENGTH + first(load));
    if constexpr (sizeof...(LATER) > 0) assemble<START + LENGTH, LATER...>(tile, x + 1, first_row, rows);
    UNROLL for (u32 load = 0; load < LOADS; ++load) {
        if (first(load) >= rows * LENGTH) continue;
        UNROLL for (u32 i = 0; i < PIECE; ++i) {
            const u32 index = first(load) + i, row = index / LENGTH;
            tile[START + index + row * (ROW - LENGTH)] = pieces[load].of[i];
        }
    }
}

KERNEL(THREADS) cat_staged(Inputs<LENGTHS> inputs, T* y, u64 all_rows) {
    alignas(16) __shared__ T tile[ROWS * ROW];
    const u64 first_row = u64(block_index()) * ROWS;
    const u32 rows = all_rows - first_row < ROWS ? all_rows - first_row : ROWS;
    assemble<0, LENGTHS>(tile, inputs.tensors, first_row, rows);
    barrier();

    T* const out = y + first_row * ROW;
    const u32 count = rows * ROW, in_vectors = count / WIDE * WIDE;
    UNROLL for (u32 passed = 0; passed < ROWS * ROW; passed += THREADS * WIDE) {
        const u32 at = passed + thread_index() * WIDE;
        if (at < in_vectors) Pack<T, WIDE>::load(tile + at).store_global(out + at);
    }
    if (const u32 at = in_vectors + thread_index(); at < count) out[at] = tile[at];
}
