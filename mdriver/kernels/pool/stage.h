// A block's tile of a dense tensor, in shared memory. It moves in aligned chunks of 16 bytes whatever the lengths are,
// because each of its runs keeps the misalignment that it has in memory.
#pragma once

#include "reach.h"
#include "vector.h"

CONSTEXPR Point tile() { return {TILE}; }  // in patches
CONSTEXPR Point tiles() { return point_of([](u32 axis) { return ceil_div(patches()[axis], tile()[axis]); }); }

// A run is a part of this axis, and the whole of all later ones.
constexpr u32 CUT = tiles()[3] > 1 ? 3 : tiles()[2] > 1 ? 2 : tiles()[1] > 1 ? 1 : 0;

using Chunk = Vector<u32, 4>;

template <class T, bool OF_SOURCES> struct StageShape {
    static constexpr Index PER_CHUNK = sizeof(Chunk) / sizeof(T);

    static CONSTEXPR Index length(u32 axis) {
        return OF_SOURCES ? along(axis).sources() : along(axis).targets();
    }
    static CONSTEXPR Index extent(u32 axis) {
        const Index needed = OF_SOURCES ? reach(axis).extent(tile()[axis]) : tile()[axis] * reach(axis).patch;
        return tiles()[axis] > 1 ? lesser(needed, length(axis)) : length(axis);
    }
    static CONSTEXPR Strides in_memory() {
        Point strides = {0, 0, 0, CHANNELS};
        for (u32 axis = RANK - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * length(axis);
        return {strides, 1};
    }
    static CONSTEXPR bool aligned() { return in_memory().axes[CUT] % PER_CHUNK == 0; }
    static CONSTEXPR Index run_chunks() {
        return ceil_div(extent(CUT) * in_memory().axes[CUT] + (aligned() ? 0 : PER_CHUNK - 1), PER_CHUNK);
    }
    static CONSTEXPR Strides in_stage() {
        Strides strides = in_memory();
        Index taken = (run_chunks() + 1) * PER_CHUNK;
        for (int axis = CUT - 1; axis >= 0; --axis) {
            strides.axes[axis] = ceil_div(taken, PER_CHUNK) * PER_CHUNK + strides.axes[axis] % PER_CHUNK;
            taken = strides.axes[axis] * extent(axis);
        }
        return strides;
    }
    static CONSTEXPR Point runs() { return point_of([](u32 axis) { return axis < CUT ? extent(axis) : 1; }); }
    static CONSTEXPR Index room() {
        return CUT ? ceil_div(in_stage().axes[0] * extent(0), PER_CHUNK) : run_chunks();
    }
};

template <class T, bool OF_SOURCES> class Stage {
    using Shape = StageShape<T, OF_SOURCES>;
    static constexpr Count PER_CHUNK = Shape::PER_CHUNK, RUN_CHUNKS = Shape::run_chunks(),
                           RUNS = Shape::runs().volume();

public:
    static constexpr u32 ROOM = Shape::room();  // in chunks
    struct Held { Chunk of[ceil_div(RUNS * RUN_CHUNKS, THREADS)]; };

    DEVICE Stage(Chunk* room, Point first_patch) : slots(reinterpret_cast<T*>(room)) {
        EACH_AXIS(axis) {
            const Reach r = reach(axis);
            const Index first = OF_SOURCES ? greater(r.first(first_patch[axis]), 0) : first_patch[axis] * r.patch;
            corner[axis] = tiles()[axis] > 1 ? first : 0;
            lengths[axis] = greater(lesser(Shape::extent(axis), Shape::length(axis) - corner[axis]), 0);
        }
        start = in_memory.offset(corner);
    }

    // The view takes the tensor's own coordinates.
    template <class As = T> DEVICE View<As> view() const {
        return {slots + start % PER_CHUNK - in_stage.offset(corner), in_stage};
    }

    // `fetch` and `put` are separate, so that all of a thread's loads are in flight at once.
    DEVICE Held fetch(const T* tensor) const {
        Held held;
        for_own<RUN_CHUNKS>([&](u32 iter, Run run, Count chunk) {
            if (chunk * PER_CHUNK < run.end) held.of[iter] = Chunk::load(tensor + run.offset + chunk * PER_CHUNK);
        });
        return held;
    }
    DEVICE void put(const Held& held) const {
        for_own<RUN_CHUNKS>([&](u32 iter, Run run, Count chunk) {
            if (chunk * PER_CHUNK < run.end) held.of[iter].store(slots + run.slot + chunk * PER_CHUNK);
        });
    }

    DEVICE void write_to(T* tensor) const {
        for_own<RUN_CHUNKS>([&](u32, Run run, Count chunk) {
            const Count at = chunk * PER_CHUNK;
            if (run.fills(at)) Chunk::load(slots + run.slot + at).store_global(tensor + run.offset + at);
        });
        if (!Shape::aligned()) for_own<2 * PER_CHUNK>([&](u32, Run run, Count i) {  // the first and the last chunk
            const Count chunk = i < PER_CHUNK ? 0 : run.end / PER_CHUNK * PER_CHUNK, at = chunk + i % PER_CHUNK;
            if (!run.fills(chunk) && at >= run.begin && at < run.end) tensor[run.offset + at] = slots[run.slot + at];
        });
    }

private:
    // Where its first chunk lies in memory and in the stage. `begin` and `end` count from there.
    struct Run {
        Count offset, slot, begin, end;

        DEVICE bool fills(Count chunk_start) const { return chunk_start >= begin && chunk_start + PER_CHUNK <= end; }
    };

    const Strides in_memory = Shape::in_memory(), in_stage = Shape::in_stage();
    T* const slots;
    Point corner, lengths;
    Count start;

    // A run that lies outside the tensor is empty.
    DEVICE Run run(Count number) const {
        Point place = {};
        bool exists = RUNS == 1 || number < RUNS;
        EACH_AXIS_FASTEST_FIRST(axis) if (axis < CUT) {
            place[axis] = take_digit(number, Shape::runs()[axis]);
            exists &= place[axis] < lengths[axis];
        }
        const Count first = start + in_memory.offset(place), begin = Shape::aligned() ? 0 : first % PER_CHUNK;
        const Count length = lengths[CUT] * in_memory.axes[CUT];
        return {first - begin, start % PER_CHUNK + in_stage.offset(place) - begin, begin,
                exists && length ? begin + length : 0};
    }

    // Shares PIECES pieces of each run among the block's threads.
    template <Count PIECES, class Visit> DEVICE void for_own(Visit visit) const {
        UNROLL for (u32 iter = 0; iter < ceil_div(RUNS * PIECES, THREADS); ++iter) {
            const Count number = iter * THREADS + thread_index();
            if (number < RUNS * PIECES)
                visit(iter, run(RUNS > 1 ? number / PIECES : 0), RUNS > 1 ? number % PIECES : number);
        }
    }
};
