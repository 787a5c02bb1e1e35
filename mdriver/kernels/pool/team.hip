// Forward, for large windows: TEAM threads in each of PARTS blocks share a window, and load 16 bytes at a time where
// they can. A load holds VECTOR channels of one cell, or RUN cells of one row. LANES adjacent threads take adjacent
// results.
#include "pooled.h"
#include "sums.h"

using Loaded = Pack<TYPE, VECTOR * RUN>;
struct Results { Pooled of[VECTOR]; };

CONSTEXPR Point windows() { return point_of([](u32 axis) { return along(axis).windows; }); }

// The loads that cover any window's cells. Along the width they are aligned, and so may begin ahead of it.
CONSTEXPR Point loads() {
    Point counts = point_of([](u32 axis) { return lesser(along(axis).size, along(axis).cells); });
    counts[3] = ceil_div(counts[3] + (ALIGNED ? 0 : RUN - 1), RUN);
    return counts;
}

DEVICE Results nothing() {
    Results results;
    UNROLL for (Pooled& result : results.of) result = Pooled::nothing();
    return results;
}

struct Merging {
    DEVICE Results operator()(Results results, const Results& others) const {
        UNROLL for (u32 i = 0; i < VECTOR; ++i) results.of[i] = results.of[i].with(others.of[i]);
        return results;
    }
};

DEVICE Results own_share(const TYPE* x, const Item<VECTOR>& item, Count member) {
    constexpr Strides strides = SOURCE_STRIDES;
    constexpr Count LOADS = loads().volume(), MEMBERS = TEAM * PARTS;
    constexpr u32 AT_ONCE = ceil_div(ceil_div(LOADS, MEMBERS), ceil_div(LOADS, MEMBERS * UNDER_WAY));
    const Point begin = point_of([&](u32 axis) { return greater(along(axis).start(item.point[axis]), 0); });
    const Point lengths = point_of([&](u32 axis) { return greater(along(axis).real_cells(item.point[axis]), 0); });
    const Count corner = strides.offset(begin, item.c);

    Results results = nothing();
    NO_UNROLL for (Count done = 0; done < LOADS; done += AT_ONCE * MEMBERS) {
        Loaded loaded[AT_ONCE];
        Point steps[AT_ONCE];
        UNROLL for (u32 turn = 0; turn < AT_ONCE; ++turn) {
            Count number = done + turn * MEMBERS + member;
            bool exists = item.exists && number < LOADS;
            Point& step = steps[turn];
            EACH_AXIS_FASTEST_FIRST(axis) step[axis] = take_digit(number, loads()[axis]);
            step[3] *= RUN;
            if (!ALIGNED) step[3] -= (corner + strides.offset(step)) % RUN;
            EACH_AXIS(axis) if (along(axis).meets_padding() || !ALIGNED) exists &= step[axis] < lengths[axis];
            const Loaded padding = Loaded::of([](u32) { return Pooled::nothing().value; });
            loaded[turn] = exists ? Loaded::load(x + corner + strides.offset(step)) : padding;
        }
        UNROLL for (u32 turn = 0; turn < AT_ONCE; ++turn)
            UNROLL for (u32 i = 0; i < VECTOR * RUN; ++i) {
                const Index further = RUN > 1 ? i : 0;
                Pooled& result = results.of[i % VECTOR];
                if (ALIGNED || Count(steps[turn][3] + further) < Count(lengths[3]))
                    result = result.then({loaded[turn][i], position_of(steps[turn]) + further});
            }
    }
    return results;
}

// The team's first member gets them.
DEVICE Results of_team(Results results) {
    results = merge_across_lanes<lesser(LANES * TEAM, WAVE), LANES>(results, Merging{});
    constexpr u32 APART = greater(LANES, WAVE), WAVES = LANES * TEAM / APART;
    if constexpr (WAVES > 1) {
        __shared__ Results posted[THREADS / APART][LANES];
        const u32 row = thread_index() / APART, lane = thread_index() % APART;
        if (lane < LANES) posted[row][lane] = results;
        barrier();
        if (lane < LANES && row % WAVES == 0)
            UNROLL for (u32 i = 1; i < WAVES; ++i) results = Merging{}(results, posted[row + i][lane]);
    }
    return results;
}

DEVICE void store(const Item<VECTOR>& item, const Results& results, TYPE* y, MASK* mask) {
    const Point begin = point_of([&](u32 axis) { return greater(along(axis).start(item.point[axis]), 0); });
    store_window<VECTOR>(item.point, results.of, position_in(item.point, begin),
                         View<TYPE>{y, TARGET_STRIDES}.at(item.point, item.c),
                         View<MASK>{mask, MASK_STRIDES}.at(item.point, item.c));
}

KERNEL(THREADS) pool_team(const TYPE* __restrict__ x, TYPE* y, MASK* mask, Results* parts, u64 first_block) {
    Count block = first_block + block_index(), thread = thread_index();
    const Count part = take_digit(block, PARTS), lane = take_digit(thread, LANES), member = take_digit(thread, TEAM);
    const Count number = block * (THREADS / TEAM) + thread * LANES + lane;
    const Item<VECTOR> item(number, windows());
    if (PARTS > 1) allow_next_launch();
    const Results results = of_team(own_share(x, item, part * TEAM + member));
    if (member || !item.exists) return;
    if (PARTS > 1) parts[number * PARTS + part] = results;
    else store(item, results, y, mask);
}

// With PARTS above 1. A wave finishes each result.
KERNEL(WAVE) pool_finish(const Results* parts, TYPE* y, MASK* mask) {
    await_previous_launch();
    Results results = nothing();
    for (u32 part = thread_index(); part < PARTS; part += WAVE)
        results = Merging{}(results, parts[block_index() * PARTS + part]);
    results = merge_across_lanes<WAVE>(results, Merging{});
    if (thread_index() == 0) store(Item<VECTOR>(block_index(), windows()), results, y, mask);
}
