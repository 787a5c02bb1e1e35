// The loop down a strip. It leaves to the kernel the formula for one step.
//
//   AHEAD   lines whose loads a thread has in flight
#pragma once

#include "stage.h"

// Each step brings one more line of x. That completes the windows of the line DOWN above it, which is the middle, and
// the results of the line BELOW above it. The first steps are the prologue, and give no results.
struct Loaded {
    Stored x, middle_dy;  // zeros outside the slab
};

struct Step : Loaded {
    bool middle_exists, needs_middle, needs_result;
};

template <class Visit>
DEVICE void slide(const Strip& strip, u64 segments, const TYPE* const (&inputs)[INPUTS], TYPE* output, Visit visit) {
    constexpr int PROLOGUE = ABOVE + BELOW, FIRST_MIDDLE = SLAB_SEGMENTS == 1 ? DOWN : UP + DOWN;
    using Packed = Pack<TYPE, ACCESS>;
    const Stage stage(segments);
    stage.load(inputs);

    // Lines count from the segment's first.
    const int first = strip.segment.first, room = strip.exists ? LINES - first : -PROLOGUE;
    const Offset origin = strip.origin() + Offset(first) * LENGTH;
    const int writable = strip.owned ? room : 0;
    const auto load = [&](u32 input, int line, bool wanted) {
        const TYPE* const source = stage.input(input, inputs[input], origin) + Offset(line) * LENGTH;
        Stored stored = {};
        UNROLL for (u32 column = 0; column < COLUMNS; column += ACCESS)
            if (wanted && strip.has(column)) stored.packs[column / ACCESS] = Packed::load(source + column);
        return stored;
    };
    // `early` is the step's number while that is known at compile time, and else not less than PROLOGUE.
    const auto exists = [&](int number, int early, int lag) {
        const int line = number - ABOVE - lag;
        return (early >= ABOVE + lag || line >= -first) && line < (room < RUN + BELOW - lag ? room : RUN + BELOW - lag);
    };
    const auto load_step = [&](int number, int early) {
        const bool with_dy = BACKWARD && early >= FIRST_MIDDLE && exists(number, early, DOWN);
        const int line = number - ABOVE;
        return Loaded{load(0, line, exists(number, early, 0)), load(INPUTS - 1, line - DOWN, with_dy)};
    };

    Loaded ring[AHEAD];
    const auto advance = [&](int number, int early) {
        Loaded& pending = ring[early % AHEAD];
        const Step step = {pending, exists(number, early, DOWN), early >= FIRST_MIDDLE, early >= PROLOGUE};
        pending = load_step(number + AHEAD, early + AHEAD);
        return visit(step);
    };
    UNROLL for (int number = 0; number < AHEAD; ++number) ring[number] = load_step(number, number);
    UNROLL for (int number = 0; number != PROLOGUE; ++number) advance(number, number);
    NO_UNROLL for (int group = 0; group < RUN; group += AHEAD) {
        UNROLL for (int slot = 0; slot < AHEAD; ++slot) {
            const int line = group + slot;
            if (slot && slot == RUN % AHEAD && line == RUN) break;
            const Line results = advance(PROLOGUE + line, PROLOGUE + slot);
            TYPE* const target = stage.output(output, origin) + Offset(line) * LENGTH;
            UNROLL for (u32 column = 0; column < COLUMNS; column += ACCESS) {
                const Packed packed = Packed::of([&](u32 element) { return results.of[column + element]; });
                if (line < writable && strip.has(column))
                    SEGMENTS ? packed.store(target + column) : packed.store_global(target + column);
            }
        }
    }
    stage.store(output);
}
