// The wave-level matrix product: sums[row][column] += a[row][term] * b[column][term], for 16 rows, 16 columns and one
// slice of terms, in fp16, bf16, tf32 or int8. Rows and columns are both "lines". Each arch/*_matrix.h supplies:
//
//   SLICE_BYTES                       of one line's terms in one product
//   Fragment, fragment_coord<SIDE>(i)  a lane's words of a or b, and the line and byte at which word i begins
//   sum_coord(i), SUM_RUN              the row and column of a lane's sum i; so many in a row are neighbours
//   multiply_add<T>(sums, a, b)       all lanes of the wave
//   load_fragment, store_sums         the same as by_lanes::, in fewer instructions where the machine has them
//   ChunkCopy<THROUGH_L1>             16 bytes from global to shared memory, or zeros: start(), later finish()
//   commit_copies(), await_copies<N>()     closes a batch of copies; waits until at most N batches are under way
#pragma once

#include "narrow.h"
#include "vector.h"

constexpr u32 TILE = 16;

enum Side { ROWS, COLUMNS };

// A line, and how far along it: in bytes for a fragment, in columns for sums.
struct Coord {
    u32 line, along;
};

template <class Sum> struct Accumulator {
    Sum of[TILE * TILE / WAVE];
};

constexpr u32 CHUNK_BYTES = 16, ROW_CHUNKS = 8, ROW_BYTES = ROW_CHUNKS * CHUNK_BYTES;
using Chunk = Vector<u32, 4>;

// Rows in shared memory whose chunks are permuted, so that going down a column meets all banks. This is also the
// layout that Hopper's copy engine writes and its matrix units read.
struct SwizzledRows {
    char* start;

    DEVICE char* at(u32 row, u32 byte) const {
        return start + row * ROW_BYTES + (byte ^ row % ROW_CHUNKS * CHUNK_BYTES);
    }
};

// STEP terms of some lines. A row holds a line's terms; or else a term of STEP lines, and STEP such rows make a box.
template <class T, bool IS_K_MAJOR> struct Panel : SwizzledRows {
    using Element = T;
    static constexpr bool K_MAJOR = IS_K_MAJOR;
    static constexpr u32 STEP = ROW_BYTES / sizeof(T);

    static constexpr u32 rows_for(u32 lines) { return K_MAJOR ? lines : (lines + STEP - 1) / STEP * STEP; }

    DEVICE const char* element(u32 line, u32 term) const {
        return K_MAJOR ? at(line, term * sizeof(T)) : at(line / STEP * STEP + term, line % STEP * sizeof(T));
    }
};

#if defined(MDRIVER_HOST_WAVE)
#include "arch/host_matrix.h"
#elif defined(__AMDGCN__)
#include "arch/amd_matrix.h"
#else
#include "arch/nvidia_matrix.h"
#endif
