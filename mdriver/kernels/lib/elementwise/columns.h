// For kernels that use something again for every sample. Their tensors are [rows][ROW], where a row has whole samples,
// and a thread keeps one run of columns. columns.py makes the constants.
//
//   ELEMENTS   of a tensor; the last row may be short
//   DEPTH      rows whose loads a thread has in flight
#pragma once

#include "share.h"

using Columns = Share<1, RUN>;

// Its `first` may lie beyond the row.
DEVICE Columns own_columns() { return {(Index(block_index()) * THREADS + thread_index()) * RUN}; }

// Calls formula(share, values of each input) for each row.
template <u32 N, class Formula> DEVICE void down_the_rows(Columns columns, const T* const (&inputs)[N], Formula formula) {
    NO_UNROLL for (Index first = columns.first; first < ELEMENTS; first += Index(DEPTH) * ROW) {
        const auto in_row = [&](u32 row) { return Columns{first + Index(row) * Index(ROW)}; };
        Columns::Values values[DEPTH][N];
        UNROLL for (u32 row = 0; row < DEPTH; ++row)
            UNROLL for (u32 input = 0; input < N; ++input)
                if (in_row(row).first < ELEMENTS) values[row][input] = in_row(row).read(inputs[input]);
        UNROLL for (u32 row = 0; row < DEPTH; ++row)
            if (in_row(row).first < ELEMENTS) formula(in_row(row), values[row]);
    }
}
