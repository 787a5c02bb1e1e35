// The skeleton of kernels in which each result depends on the inputs at its own index alone.
// Constants: TYPE; THREADS in a block; PACKS of 16 bytes for each thread.
#pragma once

#include "narrow.h"
#include "vector.h"

using T = TYPE;

// One thread's elements: RUNS runs of RUN adjacent ones. A wave's runs lie side by side.
template <u32 RUNS, u32 RUN> struct Share {
    static constexpr u32 COUNT = RUNS * RUN;
    u64 first;

    struct Values {
        Pack<T, RUN> runs[RUNS];
        DEVICE float operator[](u32 i) const { return runs[i / RUN][i % RUN]; }
    };

    struct Bytes {
        Vector<uint8, RUN> runs[RUNS];
        DEVICE uint8 operator[](u32 i) const { return runs[i / RUN].of[i % RUN]; }
        DEVICE uint8& operator[](u32 i) { return runs[i / RUN].of[i % RUN]; }
    };

    // Where this thread's element i lies in the tensor.
    DEVICE u64 index(u32 i) const { return first + i / RUN * (THREADS * RUN) + i % RUN; }

    DEVICE Values read(const T* tensor) const {
        Values values;
        UNROLL for (u32 r = 0; r < RUNS; ++r) values.runs[r] = Pack<T, RUN>::load(tensor + index(r * RUN));
        return values;
    }

    DEVICE Bytes read(const uint8* tensor) const {
        Bytes bytes;
        UNROLL for (u32 r = 0; r < RUNS; ++r) bytes.runs[r] = Vector<uint8, RUN>::load(tensor + index(r * RUN));
        return bytes;
    }

    // Stores element(0) ... element(COUNT - 1).
    template <class Element> DEVICE void write(T* tensor, Element element) const {
        UNROLL for (u32 r = 0; r < RUNS; ++r)
            Pack<T, RUN>::of([&](u32 i) { return element(r * RUN + i); }).store_global(tensor + index(r * RUN));
    }

    DEVICE void write(uint8* tensor, const Bytes& bytes) const {
        UNROLL for (u32 r = 0; r < RUNS; ++r) bytes.runs[r].store_global(tensor + index(r * RUN));
    }
};

// Calls formula(share). Whole tiles need no bounds checks; the rest goes to further blocks, an element a thread.
template <class Formula> DEVICE void for_each_share(u64 count, u32 blocks, Formula formula) {
    constexpr u32 RUN = 16 / sizeof(T), TILE = THREADS * PACKS * RUN;
    const u64 tiles = count / TILE;
    u64 block = block_index();
    NO_UNROLL for (; block < tiles; block += blocks) formula(Share<PACKS, RUN>{block * TILE + thread_index() * RUN});
    const u64 index = tiles * TILE + (block - tiles) * THREADS + thread_index();
    if (index < count) formula(Share<1, 1>{index});
}
