// The portable way to load fragments and store accumulators: each lane moves its own elements. Part of matrix.h.
#pragma once

namespace by_lanes {

// Loads the 16 lines from `first_line` on. RUN words of a fragment are adjacent in memory.
template <Side SIDE, u32 RUN, class Panel> DEVICE Fragment load_fragment(Panel panel, u32 first_line, u32 slice) {
    using T = typename Panel::Element;
    constexpr u32 WORDS = Panel::K_MAJOR ? RUN : 1, ELEMENTS = 4 * WORDS / sizeof(T);
    Fragment fragment;
    UNROLL for (u32 word = 0; word < sizeof(Fragment) / 4; word += WORDS) {
        const Coord coord = fragment_coord<SIDE>(word);
        const u32 line = first_line + coord.line, term = (slice * SLICE_BYTES + coord.along) / sizeof(T);
        Vector<T, ELEMENTS> run;
        if constexpr (Panel::K_MAJOR) run = run.load(panel.element(line, term));
        else
            UNROLL for (u32 i = 0; i < ELEMENTS; ++i)
                run.of[i] = *reinterpret_cast<const T*>(panel.element(line, term + i));
        UNROLL for (u32 i = 0; i < WORDS; ++i) fragment.words[word + i] = bit_cast<Vector<u32, WORDS>>(run).of[i];
    }
    return fragment;
}

// Stores into 16 rows, from `first_column` on, and rounds to T.
template <class T, class Sum>
DEVICE void store_sums(const Accumulator<Sum>& sums, SwizzledRows rows, u32 first_column) {
    UNROLL for (u32 first = 0; first < TILE * TILE / WAVE; first += SUM_RUN) {
        Vector<T, SUM_RUN> run;
        UNROLL for (u32 i = 0; i < SUM_RUN; ++i) {
            if constexpr (SAME<T, Sum>) run.of[i] = sums.of[first + i];
            else run.of[i] = rounded<T>(sums.of[first + i]);
        }
        const Coord coord = sum_coord(first);
        run.store(rows.at(coord.line, (first_column + coord.along) * sizeof(T)));
    }
}

}  // namespace by_lanes
