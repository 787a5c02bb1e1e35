// A sweep through one layer's steps, forward or BACKWARD, as one hidden unit of one sample sees it.
//
// It has a round more than it has steps. A round gets the product of Wh with what all units sent in the round before,
// and sends h, or in a backward sweep db. So forward's first round only sends hx, and backward's last only adds to dhx.
#pragma once

#include "cells.h"

using T = TYPE;

struct Unit {
    u32 direction, sample, index;
};

// They are packed: step after step, with a row for each sample that is alive.
struct Sequences {
    const u32* starts;  // each step's first row, and the end; null if all samples have all steps
    u32 steps, samples, rows;

    static constexpr u32 NO_ROW = ~0u;

    DEVICE bool has(Unit unit) const { return unit.sample < samples && unit.index < HIDDEN; }

    DEVICE u32 row_of(Unit unit, u32 round) const {
        const u32 step = BACKWARD ? round : round - 1, time = unit.direction != BACKWARD ? steps - 1 - step : step;
        if (step >= steps || !has(unit)) return NO_ROW;
        if (!starts) return time * samples + unit.sample;
        return starts[time] + unit.sample < starts[time + 1] ? starts[time] + unit.sample : NO_ROW;
    }

    // Offsets in [row][direction][PARTS][unit], in [direction][row][PARTS][unit], and in a state.
    template <u32 PARTS> DEVICE u64 by_row(Unit unit, u32 row) const {
        return (u64(row) * DIRECTIONS + unit.direction) * (PARTS * HIDDEN) + unit.index;
    }
    template <u32 PARTS> DEVICE u64 by_direction(Unit unit, u32 row) const {
        return (u64(unit.direction) * rows + row) * (PARTS * HIDDEN) + unit.index;
    }
    DEVICE u64 by_sample(Unit unit) const {
        return (u64(unit.direction) * samples + unit.sample) * HIDDEN + unit.index;
    }
};

// A unit's values lie HIDDEN apart.
template <u32 N> struct Parts {
    T of[N];

    static DEVICE Parts load(const T* first, u32 pitch = HIDDEN) {
        Parts parts;
        UNROLL for (u32 i = 0; i < N; ++i) parts.of[i] = first[i * pitch];
        return parts;
    }

    DEVICE Sums<N> widened() const {
        Sums<N> values;
        UNROLL for (u32 i = 0; i < N; ++i) values.of[i] = of[i];
        return values;
    }
};

template <u32 N> DEVICE void store_parts(T* first, const Sums<N>& values) {
    UNROLL for (u32 i = 0; i < N; ++i) first[i * HIDDEN] = rounded<T>(values.of[i]);
}

// hx, cx, hy and cy, or in a backward sweep dhy, dcy, dhx and dcx.
struct Ends {
    const T *first_h, *first_c;
    T *last_h, *last_c;

    DEVICE State first(u64 at) const { return {first_h[at], CELL == Mode::lstm ? float(first_c[at]) : 0}; }
    DEVICE void leave(u64 at, State state) const {
        last_h[at] = rounded<T>(state.h);
        if (CELL == Mode::lstm) last_c[at] = rounded<T>(state.c);
    }
};

// What training leaves for the gradients, by direction. A unit's saved values are adjacent. All are null in inference.
struct Reserve {
    T *saved, *old_h, *old_c;
};

struct Forward {
    const T* projected;  // Wx u, by row; or x, if the layer skips its input
    const T *bx, *bh;    // may be null
    T* y;                // by row
    Reserve reserve;
    u32 skips_input;

    static constexpr u32 SENDS = 1, RECEIVES = GATES;
    using Inputs = Parts<GATES>;
    struct Biases {
        Gates x, h;
    };
    struct Step {
        State state;
        Sums<SENDS> sent;
        Saved saved;
        State old;
    };

    DEVICE Biases biases_of(Unit unit) const {
        const u32 at = unit.direction * GATES * HIDDEN + unit.index;
        if (!bx || unit.index >= HIDDEN) return {};
        return {Parts<GATES>::load(bx + at).widened(), Parts<GATES>::load(bh + at).widened()};
    }

    DEVICE Inputs read(const Sequences& sequences, Unit unit, u32 row) const {
        if (skips_input) return Inputs::load(projected + u64(row) * HIDDEN + unit.index, 0);
        return Inputs::load(projected + sequences.by_row<GATES>(unit, row));
    }

    DEVICE void prefetch_inputs(const Sequences& sequences, Unit unit, u32 row) const {
        if (skips_input) return;
        const T* first = projected + sequences.by_row<GATES>(unit, row);
        UNROLL for (u32 gate = 0; gate < GATES; ++gate) prefetch(first + gate * HIDDEN);
    }

    static DEVICE Step step(bool alive, Inputs inputs, Biases biases, Gates product, State state) {
        Step step = {state, {}, {}, state};
        biases.x += inputs.widened(), biases.h += product;
        if (alive) step.state = Formulas<CELL>::forward(biases.x, biases.h, state, step.saved);
        step.sent = {step.state.h};
        return step;
    }

    DEVICE void write(const Sequences& sequences, Unit unit, u32 row, const Step& step) const {
        y[sequences.by_row<1>(unit, row)] = rounded<T>(step.state.h);
        if (!reserve.saved) return;
        const u64 at = sequences.by_direction<1>(unit, row);
        Pack<T, SAVED>::of([&](u32 i) { return step.saved.of[i]; }).store(reserve.saved + at * SAVED);
        reserve.old_h[at] = rounded<T>(step.old.h);
        if (CELL == Mode::lstm) reserve.old_c[at] = rounded<T>(step.old.c);
    }
};

struct Backward {
    const T* dy;  // by row
    T* da;        // by row
    T* db;        // by direction; null where it would be a copy of da
    Reserve reserve;

    static constexpr u32 SENDS = GATES, RECEIVES = 1;
    struct Inputs {
        Pack<T, SAVED> saved;
        T dy, old;
    };
    struct Biases {};
    struct Step {
        State state;
        Gates sent, da;
    };

    DEVICE Biases biases_of(Unit) const { return {}; }
    DEVICE const T* old() const { return CELL == Mode::lstm ? reserve.old_c : reserve.old_h; }

    DEVICE Inputs read(const Sequences& sequences, Unit unit, u32 row) const {
        const u64 at = sequences.by_direction<1>(unit, row);
        const auto saved = Pack<T, SAVED>::load(reserve.saved + at * SAVED);
        return {saved, dy[sequences.by_row<1>(unit, row)], GATES > 1 ? old()[at] : T{}};
    }

    DEVICE void prefetch_inputs(const Sequences& sequences, Unit unit, u32 row) const {
        const u64 at = sequences.by_direction<1>(unit, row);
        prefetch(reserve.saved + at * SAVED), prefetch(dy + sequences.by_row<1>(unit, row));
        if (GATES > 1) prefetch(old() + at);
    }

    static DEVICE Step step(bool alive, Inputs inputs, Biases, Sums<1> product, State d) {
        Step step = {{d.h + product.of[0], d.c}};
        if (!alive) return step;
        Saved saved;
        UNROLL for (u32 i = 0; i < SAVED; ++i) saved.of[i] = inputs.saved[i];
        step.state = Formulas<CELL>::backward(saved, inputs.old, {step.state.h + inputs.dy, d.c}, step.da, step.sent);
        return step;
    }

    DEVICE void write(const Sequences& sequences, Unit unit, u32 row, const Step& step) const {
        store_parts(da + sequences.by_row<GATES>(unit, row), step.da);
        if (db) store_parts(db + sequences.by_direction<GATES>(unit, row), step.sent);
    }
};

using Sweep = Choose<BACKWARD, Backward, Forward>;
constexpr u32 SENDS = Sweep::SENDS, RECEIVES = Sweep::RECEIVES;
