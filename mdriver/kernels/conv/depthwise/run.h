// Moves a run of adjacent elements between global and shared memory, 16 bytes at a time wherever it begins and ends.
// In shared memory it keeps its place within those 16 bytes. Tensors are aligned, so a piece never leaves their pages.
#pragma once

#include "strip.h"

constexpr u32 PIECE = 16 / sizeof(TYPE);
using Piece = Pack<TYPE, PIECE>;

struct Run {
    u64 aligned;     // where its first piece begins in the tensor
    u32 begin, end;  // counted from there

    DEVICE Run(u64 first, u32 count)
        : aligned(first / PIECE * PIECE), begin(first % PIECE), end(count ? begin + count : 0) {}

    DEVICE void read(const TYPE* tensor, TYPE* shared) const {
        _Pragma("unroll 4") for (u32 i = thread_index() * PIECE; i < end; i += THREADS * PIECE)
            Piece::load(tensor + aligned + i).store(shared + i);
    }

    // Its pieces may be shared with its neighbours, so what they have at either end is written element by element.
    DEVICE void write(TYPE* tensor, const TYPE* shared) const {
        const u32 head = (begin + PIECE - 1) / PIECE * PIECE, tail = end / PIECE * PIECE, thread = thread_index();
        _Pragma("unroll 4") for (u32 i = head + thread * PIECE; i < tail; i += THREADS * PIECE)
            Piece::load(shared + i).store_global(tensor + aligned + i);
        const u32 i = thread < PIECE ? thread : tail + thread - PIECE;
        if (i >= begin && i < end && (thread < PIECE ? i < head : i >= head)) tensor[aligned + i] = shared[i];
    }
};

// A run in flight from global to shared memory, with up to COUNT pieces in each thread's registers.
template <u32 COUNT> class RunLoader {
public:
    DEVICE void fetch(const TYPE* tensor, Run run) {
        end = run.end;
        const TYPE* own = tensor + run.aligned + thread_index() * PIECE;
        for_each_piece([&](u32 iter) { pieces[iter] = Piece::load(own + iter * THREADS * PIECE); });
    }
    DEVICE void put(TYPE* shared) const {
        for_each_piece([&](u32 iter) { pieces[iter].store(shared + (iter * THREADS + thread_index()) * PIECE); });
    }

private:
    Piece pieces[COUNT] = {};
    u32 end;

    template <class Visit> DEVICE void for_each_piece(Visit visit) const {
        const int left = end - thread_index() * PIECE;
        UNROLL for (u32 iter = 0; iter < COUNT; ++iter)
            if (int(iter * THREADS * PIECE) < left) visit(iter);
    }
};
