// What belongs to a column and not to a row: a weight, and the sums that make its gradient.
#pragma once

#include "totals.h"

static_assert(ACROSS == 1 && !PEELED, "a thread's columns must be the same in every row");

// A tensor of LENGTH elements. With HOLD_WEIGHTS it stays in registers; else each use reads the cache.
class PerColumn {
    const Place place;
    const TYPE* const tensor;
    const Held kept;

public:
    DEVICE PerColumn(const Place& place, const TYPE* tensor, bool used)
        : place(place), tensor(tensor),
          kept(place.load(HOLD_WEIGHTS && used, [&](u32 pack) { return tensor + place.column(pack); })) {}

    DEVICE float operator[](Cell at) const {
        return HOLD_WEIGHTS ? kept[at] : Vector::load(tensor + place.column_within(at.pack))[at.element];
    }
};

// Sums down the columns, over all rows that a team meets. add_parts.hip then adds up the teams' partial sums.
class ColumnSums {
    Sums<VEC> sums[HELD] = {};

public:
    template <class Term> DEVICE void add(Term term) {
        UNROLL for (u32 pack = 0; pack < HELD; ++pack)
            UNROLL for (u32 element = 0; element < VEC; ++element) sums[pack].of[element] += term(Cell{pack, element});
    }

    // Stores into partials[team][column]. All threads of the block call it.
    DEVICE void store(const Place& place, float* partials) const {
        if constexpr (PHASE == PARTIAL) return;
        constexpr u32 WAVES = TILE_ROWS / WAVE_ROWS;  // that share a column
        float* const partial = partials + u64(place.team) * LENGTH + place.first_column();
        float* const of_wave = static_cast<float*>(dynamic_shared());
        if (WAVES > 1) barrier();  // whoever used this memory last has finished
        UNROLL for (u32 pack = 0; pack < HELD; ++pack) {
            const Sums<VEC> total =
                STRIDED ? add_across_lanes<WAVE_ROWS>(sums[pack]) : add_across_lanes<WAVE, WAVE_LANES>(sums[pack]);
            float* const target = WAVES > 1 ? of_wave + place.tile_row / WAVE_ROWS * SLICE : partial;
            if (place.tile_row % WAVE_ROWS == 0 && place.has(pack)) store_floats(total, target + place.in_slice(pack));
        }
        if constexpr (WAVES > 1) {
            barrier();
            for (u32 column = place.thread; column < place.columns(); column += THREADS) {
                float total = 0;
                UNROLL for (u32 wave = 0; wave < WAVES; ++wave) total += of_wave[wave * SLICE + column];
                partial[column] = total;
            }
        }
    }

private:
    static DEVICE void store_floats(const Sums<VEC>& values, float* target) {
        constexpr u32 STEP = VEC < 4 ? VEC : 4;
        UNROLL for (u32 at = 0; at < VEC; at += STEP)
            Pack<fp32, STEP>::of([&](u32 i) { return values.of[at + i]; }).store(reinterpret_cast<fp32*>(target + at));
    }
};
