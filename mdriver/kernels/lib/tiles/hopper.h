// The main loop on Hopper's copy engine and wgmma. Blocks stay, and take job after job. One thread keeps a ring of
// stages filled, running ahead into the next job while GROUPS of four waves multiply, or write what they have summed.
#pragma once

#include "arch/hopper.h"
#include "passage.h"

constexpr u32 MULTIPLYING_WAVES = GROUPS * GROUP_WAVES;
constexpr u32 DOWN = TILE_ROWS / GROUPS / GROUP_ROWS, ACROSS = TILE_COLUMNS / TILE;
static_assert(THREADS == (MULTIPLYING_WAVES + 1) * WAVE);

using WaveSums = SumTile<float>[DOWN][ACROSS];

// The BLOCKS of a cluster may fill each other's stages. A stage is then free once all of them have finished with it.
template <u32 BLOCKS = 1> class Ring {
public:
    // All threads.
    DEVICE Ring(const TensorMap& a_map, const TensorMap& b_map) {
        if (wave == MULTIPLYING_WAVES && elect_lane()) {
            a_map.prefetch(), b_map.prefetch();
            UNROLL for (u32 i = 0; i < STAGES; ++i)
                shared.filled[i].initialise(1), shared.emptied[i].initialise(BLOCKS * MULTIPLYING_WAVES);
            show_to_async_units();
        }
        BLOCKS > 1 ? cluster_barrier() : barrier();
        allow_next_launch();
        await_previous_launch();
    }

    // No block may end while another can still reach for its barriers.
    DEVICE ~Ring() {
        if constexpr (BLOCKS > 1) cluster_barrier();
    }

    // Otherwise one lane of this wave fills.
    DEVICE bool wave_multiplies() const { return wave < MULTIPLYING_WAVES; }

    // Of this wave's sums in the tile. They lie GROUP_ROWS below each other.
    DEVICE Spot corner() const { return {group_row() + wave % GROUP_WAVES * TILE, 0}; }
    DEVICE WaveRows& passage() const { return shared.passages[wave]; }

    // Once the next stage is free, calls start_copies(stage, barrier). They must bring all of its bytes.
    template <class StartCopies> DEVICE void fill(StartCopies start_copies) {
        shared.emptied[place].await(parity ^ 1);  // the round before; in the first there is no wait
        shared.filled[place].arrive_and_announce(sizeof(Stage));
        start_copies(shared.stages[place], shared.filled[place]);
        advance();
    }

    // Adds the products of the next stages.
    DEVICE void multiply(u32 steps, WaveSums& sums) {
        u32 previous;
        pin(sums);
        NO_UNROLL for (u32 step = 0; step < steps; ++step) {
            Stage& stage = shared.stages[place];
            shared.filled[place].await(parity);
            open_products();
            UNROLL for (u32 slice = 0; slice < USED_SLICES; ++slice)
                UNROLL for (u32 down = 0; down < DOWN; ++down)
                    start_product(sums[down], stage.a(), group_row() + down * GROUP_ROWS, stage.b(), slice);
            commit_products();
            await_products<1>();  // this step's stay under way, so that the matrix units never run dry
            if (step > 0) hand_back(previous);
            previous = place;
            advance();
        }
        await_products<0>();
        pin(sums);
        if (steps > 0) hand_back(previous);
    }

private:
    struct Shared {
        Stage stages[STAGES];
        WaveRows passages[MULTIPLYING_WAVES];
        AsyncBarrier filled[STAGES], emptied[STAGES];
    };

    Shared& shared = *reinterpret_cast<Shared*>(shared_for_panels());
    const u32 wave = wave_index();
    u32 place = 0, parity = 0;

    DEVICE u32 group_row() const { return wave / GROUP_WAVES * DOWN * GROUP_ROWS; }

    DEVICE void advance() {
        if (++place == STAGES) place = 0, parity ^= 1;
    }

    DEVICE void hand_back(u32 stage) const {
        if (lane_index() < BLOCKS)
            BLOCKS > 1 ? shared.emptied[stage].arrive_in_block(lane_index()) : shared.emptied[stage].arrive();
    }
};
