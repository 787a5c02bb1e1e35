// Pooling along one axis of a patch.
#pragma once

#include "reach.h"

// Visits the sources from FIRST on. A ROLLED patch has loops, of which the innermost starts a few loads at a time.
template <u32 AXIS, Index FIRST, class Visit> DEVICE void for_each_source(Visit visit) {
    constexpr Index END = reach(AXIS).span(), AT_ONCE = AXIS + 1 < RANK ? 1 : 8;
    constexpr Index REST = ROLLED ? END - (END - FIRST) % AT_ONCE : FIRST;
    NO_UNROLL for (Index s = FIRST; s < REST; s += AT_ONCE)
        UNROLL for (Index i = 0; i < AT_ONCE; ++i) visit(s + i);
    UNROLL for (Index s = REST; s < END; ++s) visit(s);
}

// Hands `sink` each target that has sources, with their sum or maximum. That takes about three steps for each source,
// however long the windows are: the sources are cut into blocks of the longest window, so that any window is the tail
// of one block and the head of the next (van Herk's method). What no target needs is dropped when compiling.
template <u32 AXIS, class Source, class Sink> DEVICE void slide(Source source, Sink sink) {
    using Value = decltype(source(0));
    constexpr Reach r = reach(AXIS);
    if constexpr (r.alike()) {
        Value all = source(0);
        for_each_source<AXIS, 1>([&](Index s) { all = all.then(source(s)); });
        UNROLL for (Index t = 0; t < r.patch; ++t) sink(t, all);
    } else {
        constexpr Index BLOCK = r.longest(), SHIFT = BLOCK - r.low(r.patch - 1) % BLOCK;
        constexpr Index BEGIN = greater(-r.first(r.patches() - 1), 0),
                        END = lesser(r.axis.sources() - r.first(0), r.span());
        Value head = {}, tails[r.span()];
        UNROLL for (Index s = BEGIN; s < END; ++s) {
            const Index block_start = greater(s - (s + SHIFT) % BLOCK, BEGIN);
            const bool ends_block = (s + SHIFT + 1) % BLOCK == 0 || s + 1 == END;
            tails[s] = source(s);
            head = s == block_start ? tails[s] : head.then(tails[s]);
            UNROLL for (Index back = 1; back < BLOCK; ++back)
                if (ends_block && s - back >= block_start) tails[s - back] = tails[s - back].then(tails[s - back + 1]);
            UNROLL for (Index t = 0; t < r.patch; ++t) {
                const Index low = greater(r.low(t), BEGIN);
                if (lesser(r.high(t), END - 1) != s || low > s) continue;
                sink(t, low == block_start ? head : low > block_start ? tails[low] : tails[low].then(head));
            }
        }
    }
}
