// Adds up along a row: over the wave, the block and the team. The order is fixed, so results repeat.
//
//   PHASE   how a team shares its sums. WHOLE: its blocks wait for each other. Else the kernel is launched twice. In
//           GATHER it only leaves each block's sums in the workspace; add_parts.hip adds those up; and APPLY, whose
//           workspace is the rows' totals, does all the rest.
#pragma once

#include "place.h"
#include "sums.h"

enum Phase { WHOLE, GATHER, APPLY };

template <u32 N> DEVICE Sums<N> over_row_in_block(const Place& place, Sums<N> sums) {
    constexpr u32 WAVES = LANES / WAVE_LANES;
    sums = STRIDED ? add_across_lanes<WAVE, WAVE_ROWS>(sums) : add_across_lanes<WAVE_LANES>(sums);
    if constexpr (WAVES > 1) {
        __shared__ Sums<N> of_wave[WAVES][TILE_ROWS];
        if (place.lane % WAVE_LANES == 0) of_wave[place.lane / WAVE_LANES][place.tile_row] = sums;
        barrier();
        sums = {};
        UNROLL for (u32 wave = 0; wave < WAVES; ++wave) sums += of_wave[wave][place.tile_row];
        barrier();
    }
    return sums;
}

// The workspace has a hole for every row and rank, so a team can add up once for each row.
template <u32 N> class RowTotals {
    using Hole = typename Mailbox<N>::Hole;
    const Place place;
    Hole* const holes;
    const Mailbox<N> mailbox;

    DEVICE Sums<N>& hole(u64 index) const { return *reinterpret_cast<Sums<N>*>(holes + index); }

public:
    static_assert(TEAM == 1 || sizeof(Hole) == HOLE_BYTES);

    DEVICE RowTotals(const Place& place, void* workspace)
        : place(place), holes(static_cast<Hole*>(workspace)),
          mailbox(holes, place.row(place.team) * TEAM + place.rank, TEAM > 1 && PHASE == WHOLE) {}

    // Every thread of the row gets the totals, except in GATHER.
    template <u32 M> DEVICE Sums<M> of(u64 row, Sums<M> of_thread) const {
        if constexpr (TEAM == 1) {
            return over_row_in_block(place, of_thread);
        } else if constexpr (PHASE == WHOLE) {
            const Sums<N> of_block = over_row_in_block(place, of_thread);
            if (place.lane == 0) mailbox.post(row * TEAM + place.rank, of_block);
            barrier();  // no wave may wait for the team while another has yet to post
            const Sums<N> some = mailbox.template collect<TEAM, LANES>(row * TEAM, place.lane);
            barrier();  // lanes leave the wait one by one, and would run slowly from here on
            return over_row_in_block(place, some);
        } else if constexpr (PHASE == GATHER) {
            const Sums<N> of_block = over_row_in_block(place, of_thread);
            if (place.lane == 0) hole(row * TEAM + place.rank) = of_block;
            return of_block;
        } else {
            return hole(row);
        }
    }
};
