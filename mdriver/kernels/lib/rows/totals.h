// Merges along a row: over the wave, the block and the team. The order is fixed, so results repeat.
//
//   PHASE   how a team shares its sums. WHOLE: its blocks wait for each other. Else the kernel is launched twice. In
//           GATHER it only leaves each block's sums in the workspace; merge_parts.hip merges those; and APPLY, whose
//           workspace is the rows' totals, does all the rest.
#pragma once

#include "merges.h"
#include "place.h"

// For each row in a thread's packs.
template <u32 N> struct PerRow {
    Sums<N> rows[ACROSS];

    DEVICE const Sums<N>& operator[](Cell at) const { return rows[at.element % ACROSS]; }

    // Of value(cell), which may depend only on the cell's row.
    template <class Value> static DEVICE PerRow of(Value value) {
        PerRow each;
        UNROLL for (u32 row = 0; row < ACROSS; ++row) each.rows[row] = value(Cell{0, row});
        return each;
    }
};

// The workspace has a hole for every row and rank, so a team can merge once for each row.
template <u32 N> class RowTotals {
    static constexpr u32 WAVES = LANES / WAVE_LANES;  // that share a row
    static constexpr u32 ROWS = TILE_ROWS * ACROSS;
    using Hole = typename Mailbox<N>::Hole;

public:
    static_assert(TEAM == 1 || sizeof(Hole) == HOLE_BYTES);

    DEVICE RowTotals(const Place& place, void* workspace)
        : place(place), holes(static_cast<Hole*>(workspace)),
          mailbox(holes, place.team * ROWS * TEAM + place.rank, TEAM > 1 && PHASE == WHOLE) {}

    // Every thread of the row gets the totals, except in GATHER.
    template <u32 M, class Merge> DEVICE PerRow<M> of(u64 tile, PerRow<M> parts, Merge merge) const {
        if constexpr (PHASE == APPLY) {
            return PerRow<M>::of([&](Cell at) { return hole(place.row(tile) * ACROSS + at.element); });
        } else {
            UNROLL for (Sums<M>& part : parts.rows)
                part = STRIDED ? merge_across_lanes<WAVE, WAVE_ROWS>(part, merge)
                               : merge_across_lanes<WAVE_LANES>(part, merge);
            if constexpr (TEAM == 1 && WAVES == 1) return parts;
            else if constexpr (TEAM == 1 && ACROSS == 1 && (WAVES <= 4 || SAME<Merge, Adding>))
                return {{by_every_thread(parts.rows[0], merge)}};
            else return by_helpers(tile, parts, merge);
        }
    }

private:
    const Place place;
    Hole* const holes;
    const Mailbox<N> mailbox;

    DEVICE Sums<N>& hole(u64 index) const { return *reinterpret_cast<Sums<N>*>(holes + index); }

    template <u32 M, class Merge> DEVICE Sums<M> by_every_thread(Sums<M> part, Merge merge) const {
        __shared__ Sums<M> of_wave[WAVES][TILE_ROWS];
        if (place.lane % WAVE_LANES == 0) of_wave[place.lane / WAVE_LANES][place.tile_row] = part;
        barrier();
        Sums<M> total = of_wave[0][place.tile_row];
        UNROLL for (u32 wave = 1; wave < WAVES; ++wave) total = merge(total, of_wave[wave][place.tile_row]);
        barrier();
        return total;
    }

    // Adjacent lanes that merge a row's parts for all others: as many as there are to spare and to occupy.
    static constexpr u32 helpers(u32 lanes = WAVE) {
        const bool too_many = lanes * ROWS > THREADS || (lanes >= 2 * WAVES && lanes >= 2 * TEAM);
        return lanes > 1 && too_many ? helpers(lanes / 2) : lanes;
    }

    template <u32 M, class Merge> DEVICE PerRow<M> by_helpers(u64 tile, const PerRow<M>& parts, Merge merge) const {
        constexpr u32 HELPERS = helpers();
        // A wave's rows lie by element, so that adjacent threads use adjacent banks.
        __shared__ Sums<M> of_wave[WAVES][ROWS + 1], totals[ROWS];
        const auto slot_of = [&](u32 element) { return element * TILE_ROWS + place.tile_row; };
        const auto holes_of = [&](u32 slot) {
            return (tile * ROWS + slot % TILE_ROWS * ACROSS + slot / TILE_ROWS) * TEAM;
        };
        const u32 helper = place.thread % HELPERS;
        // Merges some(slot) over each row's helpers, and gives the result to the first. Whole waves take part.
        const auto for_each_slot = [&](auto some, auto keep) {
            UNROLL for (u32 first = 0; first < ROWS; first += THREADS / HELPERS) {
                if (first + place.thread / WAVE * (WAVE / HELPERS) >= ROWS) break;
                const u32 slot = first + place.thread / HELPERS;
                const Sums<M> total = merge_across_lanes<HELPERS>(slot < ROWS ? some(slot) : Sums<M>{}, merge);
                if (slot < ROWS && helper == 0) keep(slot, total);
            }
        };
        const auto some_waves = [&](u32 slot) {
            Sums<M> some = helper < WAVES ? of_wave[helper][slot] : Merge::template none<M>();
            UNROLL for (u32 wave = HELPERS; wave < WAVES; wave += HELPERS)
                if (wave + helper < WAVES) some = merge(some, of_wave[wave + helper][slot]);
            return some;
        };
        const auto publish = [&](u32 slot, const Sums<M>& total) { totals[slot] = total; };

        UNROLL for (u32 row = 0; row < ACROSS; ++row)
            if (place.lane % WAVE_LANES == 0) of_wave[place.lane / WAVE_LANES][slot_of(row)] = parts.rows[row];
        barrier();
        if constexpr (TEAM == 1) {
            for_each_slot(some_waves, publish);
        } else if constexpr (PHASE == GATHER) {
            for_each_slot(some_waves, [&](u32 slot, Sums<N> sums) { hole(holes_of(slot) + place.rank) = sums; });
        } else {
            for_each_slot(some_waves, [&](u32 slot, Sums<N> sums) { mailbox.post(holes_of(slot) + place.rank, sums); });
            barrier();  // no wave may wait for the team while another has yet to post
            for_each_slot(
                [&](u32 slot) { return mailbox.template collect<TEAM, HELPERS, Merge>(holes_of(slot), helper); },
                publish);
        }
        barrier();
        if constexpr (PHASE == GATHER) return parts;
        else return PerRow<M>::of([&](Cell at) { return totals[slot_of(at.element)]; });
    }
};
