// Forward, for large windows: TEAM threads in each of SPLITS blocks share a window, and load 16 bytes at a time where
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

struct PoolOp {
    DEVICE Results operator()(Results results, const Results& others) const {
        UNROLL for (u32 i = 0; i < VECTOR; ++i) results.of[i] = results.of[i].with(others.of[i]);
        return results;
    }
};

DEVICE Results own_share(const TYPE* x, const Item<VECTOR>& item, Count member) {
    constexpr Strides strides = SOURCE_STRIDES;
    constexpr Count LOADS = loads().volume(), MEMBERS = TEAM * SPLITS;
    constexpr u32 AT_ONCE = ceil_div(ceil_div(LOADS, MEMBERS), ceil_div(LOADS, MEMBERS * IN_FLIGHT));
    const Point begin = point_of([&](u32 axis) { return greater(along(axis).start(item.point[axis]), 0); });
    const Point lengths = point_of([&](u32 axis) { return greater(along(axis).real_cells(item.point[axis]), 0); });
    const Count corner = strides.offset(begin, item.c);

    Results results = nothing();
    NO_UNROLL for (Count done = 0; done < LOADS; done += AT_ONCE * MEMBERS) {
        Loaded loaded[AT_ONCE];
        Point steps[AT_ONCE];
        UNROLL for (u32 iter = 0; iter < AT_ONCE; ++iter) {
            Count number = done + iter * MEMBERS + member;
            bool exists = item.exists && number < LOADS;
            Point& step = steps[iter];
            EACH_AXIS_FASTEST_FIRST(axis) step[axis] = take_digit(number, loads()[axis]);
            step[3] *= RUN;
            if (!ALIGNED) step[3] -= (corner + strides.offset(step)) % RUN;
            EACH_AXIS(axis) if (along(axis).meets_padding() || !ALIGNED) exists &= step[axis] < lengths[axis];
            const Loaded padding = Loaded::of([](u32) { return Pooled::nothing().value; });
            loaded[iter] = exists ? Loaded::load(x + corner + strides.offset(step)) : padding;
        }
        UNROLL for (u32 iter = 0; iter < AT_ONCE; ++iter)
            UNROLL for (u32 i = 0; i < VECTOR * RUN; ++i) {
                const Index further = RUN > 1 ? i : 0;
                Pooled& result = results.of[i % VECTOR];
                if (ALIGNED || Count(steps[iter][3] + further) < Count(lengths[3]))
                    result = result.then({loaded[iter][i], position_of(steps[iter]) + further});
            }
    }
    return results;
}

// Reduces over the team. Its first member gets the results.
DEVICE Results of_team(Results results) {
    results = reduce_across_lanes<lesser(LANES * TEAM, WAVE), LANES>(results, PoolOp{});
    constexpr u32 APART = greater(LANES, WAVE), WAVES = LANES * TEAM / APART;
    if constexpr (WAVES > 1) {
        __shared__ Results of_waves[THREADS / APART][LANES];
        const u32 row = thread_index() / APART, lane = thread_index() % APART;
        if (lane < LANES) of_waves[row][lane] = results;
        barrier();
        if (lane < LANES && row % WAVES == 0)
            UNROLL for (u32 i = 1; i < WAVES; ++i) results = PoolOp{}(results, of_waves[row + i][lane]);
    }
    return results;
}

DEVICE void store(const Item<VECTOR>& item, const Results& results, TYPE* y, MASK* mask) {
    const Point begin = point_of([&](u32 axis) { return greater(along(axis).start(item.point[axis]), 0); });
    store_window<VECTOR>(item.point, results.of, position_in(item.point, begin),
                         View<TYPE>{y, TARGET_STRIDES}.at(item.point, item.c),
                         View<MASK>{mask, MASK_STRIDES}.at(item.point, item.c));
}

KERNEL(THREADS) pool_team(const TYPE* __restrict__ x, TYPE* y, MASK* mask, Results* partials, u64 first_block) {
    Count block = first_block + block_index(), thread = thread_index();
    const Count split = take_digit(block, SPLITS), lane = take_digit(thread, LANES), member = take_digit(thread, TEAM);
    const Count number = block * (THREADS / TEAM) + thread * LANES + lane;
    const Item<VECTOR> item(number, windows());
    if (SPLITS > 1) allow_next_launch();
    const Results results = of_team(own_share(x, item, split * TEAM + member));
    if (member || !item.exists) return;
    if (SPLITS > 1) partials[number * SPLITS + split] = results;
    else store(item, results, y, mask);
}

// Where SPLITS is above 1, a wave merges the partial results of each window.
KERNEL(WAVE) pool_finish(const Results* partials, TYPE* y, MASK* mask) {
    await_previous_launch();
    Results results = nothing();
    for (u32 split = thread_index(); split < SPLITS; split += WAVE)
        results = PoolOp{}(results, partials[block_index() * SPLITS + split]);
    results = reduce_across_lanes<WAVE>(results, PoolOp{});
    if (thread_index() == 0) store(Item<VECTOR>(block_index(), windows()), results, y, mask);
}
