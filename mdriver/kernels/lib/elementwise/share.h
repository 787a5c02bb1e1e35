// The skeleton of kernels that apply one formula to each index of a shape.
//
//   TYPE, THREADS     of the tensors, and in a block
//   RUNS, RUN         a thread has RUNS runs of RUN adjacent indices
//   VEC               elements that stay adjacent and aligned in a tensor that is gathered or scattered
#pragma once

#include "axes.h"
#include "narrow.h"
#include "vector.h"

using T = TYPE;

// One thread's elements. A wave's runs lie side by side.
template <u32 R, u32 LENGTH> struct Share {
    static constexpr u32 COUNT = R * LENGTH;
    Index first;

    template <class E> struct Packed {
        Pack<E, LENGTH> runs[R];
        DEVICE float operator[](u32 i) const { return runs[i / LENGTH][i % LENGTH]; }
    };
    using Values = Packed<T>;

    struct Bytes {
        Vector<uint8, LENGTH> runs[R];
        DEVICE uint8 operator[](u32 i) const { return runs[i / LENGTH].of[i % LENGTH]; }
        DEVICE uint8& operator[](u32 i) { return runs[i / LENGTH].of[i % LENGTH]; }
    };

    // Where this thread's element i lies in the tensor.
    DEVICE Index index(u32 i) const { return first + i / LENGTH * (THREADS * LENGTH) + i % LENGTH; }

    template <class E> DEVICE Packed<E> read(const E* tensor) const {
        Packed<E> values;
        UNROLL for (u32 r = 0; r < R; ++r) values.runs[r] = Pack<E, LENGTH>::load(tensor + first + r * APART);
        return values;
    }

    DEVICE Bytes read(const uint8* tensor) const {
        Bytes bytes;
        UNROLL for (u32 r = 0; r < R; ++r) bytes.runs[r] = Vector<uint8, LENGTH>::load(tensor + first + r * APART);
        return bytes;
    }

    // Reads from address(index).
    template <class Address> DEVICE Values gather(Address address) const {
        Values values;
        UNROLL for (u32 r = 0; r < R; ++r) {
            if constexpr (PIECE == LENGTH) {
                values.runs[r] = Pack<T, LENGTH>::load(address(index(r * LENGTH)));
            } else {
                Pieces pieces;
                UNROLL for (u32 i = 0; i < LENGTH; i += PIECE)
                    pieces.of[i / PIECE] = Vector<T, PIECE>::load(address(index(r * LENGTH + i)));
                values.runs[r] = bit_cast<Pack<T, LENGTH>>(pieces);
            }
        }
        return values;
    }

    // Stores element(0) ... element(COUNT - 1).
    template <class Element> DEVICE void write(T* tensor, Element element) const {
        UNROLL for (u32 r = 0; r < R; ++r)
            Pack<T, LENGTH>::of([&](u32 i) { return element(r * LENGTH + i); }).store_global(tensor + first + r * APART);
    }

    DEVICE void write(T* tensor, const Values& values) const {
        UNROLL for (u32 r = 0; r < R; ++r) values.runs[r].store_global(tensor + first + r * APART);
    }

    DEVICE void write(uint8* tensor, const Bytes& bytes) const {
        UNROLL for (u32 r = 0; r < R; ++r) bytes.runs[r].store_global(tensor + first + r * APART);
    }

    template <class Address, class Element> DEVICE void scatter(Address address, Element element) const {
        UNROLL for (u32 i = 0; i < COUNT; i += PIECE)
            Pack<T, PIECE>::of([&](u32 j) { return element(i + j); }).store_global(address(index(i)));
    }

    template <class Term> DEVICE float sum(Term term) const {
        float total = term(0);
        UNROLL for (u32 i = 1; i < COUNT; ++i) total += term(i);
        return total;
    }

private:
    static constexpr u32 APART = THREADS * LENGTH, PIECE = VEC < LENGTH ? VEC : LENGTH;
    using Pieces = Vector<Vector<T, PIECE>, LENGTH / PIECE>;
};

// Calls formula(share). Whole tiles need no bounds checks; the rest goes to further blocks, an element a thread.
template <class Formula> DEVICE void for_each_share(u64 count, u32 blocks, Formula formula) {
    constexpr u32 TILE = THREADS * RUNS * RUN;
    const Index tiles = count / TILE;
    Index block = block_index();
    NO_UNROLL for (; block < tiles; block += blocks) formula(Share<RUNS, RUN>{block * TILE + thread_index() * RUN});
    Index index = tiles * TILE + (block - tiles) * THREADS + thread_index();
    NO_UNROLL for (; index < count; index += Index(blocks) * THREADS) formula(Share<1, 1>{index});
}
