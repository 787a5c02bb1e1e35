// Every direction on Hopper's copy engine and wgmma. Blocks stay, and take tile after tile. One thread keeps a ring of
// stages filled, running ahead into the next job while GROUPS of four waves multiply, or write what they have summed.
#include "arch/hopper.h"
#include "epilogue.h"

constexpr u32 MULTIPLYING_WAVES = GROUPS * GROUP_WAVES;
constexpr u32 DOWN = TILE_ROWS / GROUPS / GROUP_ROWS, ACROSS = TILE_COLUMNS / TILE;
static_assert(THREADS == (MULTIPLYING_WAVES + 1) * WAVE);

struct Shared {
    Stage stages[STAGES];
    WaveRows passages[MULTIPLYING_WAVES];
    AsyncBarrier filled[STAGES], emptied[STAGES];
};

struct RingPlace {
    u32 stage = 0, parity = 0;

    DEVICE void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }
};

// The copies of one step of an operand: a single box along the terms, or else one for every STEP lines.
template <u32 LINES, class Panel>
DEVICE void copy(const TensorMap& map, const Matrix& matrix, const Job& job, u32 first_line, InSlab terms,
                 Panel panel, AsyncBarrier& done) {
    const u32 group = matrix.group_stride ? job.group : 0;
    if constexpr (Panel::ALONG_TERMS) map.copy_box(panel.start, done, terms.index, terms.tap, first_line, group);
    else UNROLL for (u32 line = 0; line < LINES; line += STEP)
        map.copy_box(panel.at(line, 0), done, first_line + line, terms.tap, terms.index, group);
}

template <u32 LINES, class Panel>
DEVICE void copy(const TensorMap& map, const Window& window, const Job& job, u32 first_line, InSlab terms,
                 Panel panel, AsyncBarrier& done) {
    u32 image = Panel::ALONG_TERMS ? first_line : terms.index;
    const Point pixel = window.point_of(job.product.pixels.take_from(image));
    const auto copy_channels = [&](char* target, InSlab channels) {
        map.copy_pixels<RANK>(target, done, job.group * window.group_stride + channels.index, pixel, image, channels.shift);
    };
    if constexpr (Panel::ALONG_TERMS) copy_channels(panel.start, terms);
    else UNROLL for (u32 line = 0; line < LINES; line += STEP)
        copy_channels(panel.at(line, 0), job.column_at(line));
}

// A block takes all phases of a tile: alone they differ too much in length to be shared out evenly.
template <class Visit> DEVICE void for_each_job(const Product& product, u32 blocks, Visit visit) {
    for (u32 tile = block_index(); tile < product.tiles; tile += blocks)
        NO_UNROLL for (u32 phase = 0; phase < (PHASED ? product.phases.volume() : 1); ++phase)
            visit(Job(product, tile, phase));
}

DEVICE void multiply(const Job& job, Shared& shared, RingPlace& ring, u32 first_row, SumTile<float> (&sums)[DOWN][ACROSS]) {
    const auto hand_back = [&](u32 stage) {
        if (lane_index() == 0) shared.emptied[stage].arrive();
    };
    u32 previous;
    pin(sums);
    NO_UNROLL for (u32 step = 0; step < job.steps; ++step) {
        Stage& stage = shared.stages[ring.stage];
        shared.filled[ring.stage].await(ring.parity);
        open_products();
        UNROLL for (u32 slice = 0; slice < USED_SLICES; ++slice)
            UNROLL for (u32 down = 0; down < DOWN; ++down)
                start_product(sums[down], stage.a(), first_row + down * GROUP_ROWS, stage.b(), slice);
        commit_products();
        await_products<1>();  // this step's stay under way, so that the matrix units never run dry
        if (step > 0) hand_back(previous);
        previous = ring.stage;
        ring.advance();
    }
    await_products<0>();
    pin(sums);
    if (job.steps > 0) hand_back(previous);
}

KERNEL_RESIDENT(THREADS, RESIDENT) conv_hopper(
    GRID_CONSTANT TensorMap a_map, GRID_CONSTANT TensorMap b_map, OperandA a, OperandB b, Result result,
    GRID_CONSTANT Product product, u32 blocks) {
    Shared& shared = *reinterpret_cast<Shared*>(shared_for_panels());
    const u32 wave = wave_index();
    if (wave == MULTIPLYING_WAVES && elect_lane()) {
        a_map.prefetch(), b_map.prefetch();
        UNROLL for (u32 stage = 0; stage < STAGES; ++stage)
            shared.filled[stage].initialise(1), shared.emptied[stage].initialise(MULTIPLYING_WAVES);
        show_to_async_units();
    }
    barrier();
    allow_next_launch();
    await_previous_launch();

    RingPlace ring;
    if (wave < MULTIPLYING_WAVES) {
        const u32 first_row = wave / GROUP_WAVES * DOWN * GROUP_ROWS;
        for_each_job(product, blocks, [&](const Job& job) {
            SumTile<float> sums[DOWN][ACROSS] = {};
            multiply(job, shared, ring, first_row, sums);
            write_sums<GROUP_ROWS>(sums, {first_row + wave % GROUP_WAVES * TILE, 0}, job, result, shared.passages[wave]);
        });
    } else if (elect_lane()) {
        for_each_job(product, blocks, [&](const Job& job) {
            NO_UNROLL for (u32 step = 0; step < job.steps; ++step, ring.advance()) {
                const InSlab terms = job.term_at(step);
                Stage& stage = shared.stages[ring.stage];
                AsyncBarrier& filled = shared.filled[ring.stage];
                shared.emptied[ring.stage].await(ring.parity ^ 1);  // the round before; in the first there is no wait
                filled.arrive_and_announce(sizeof(Stage));
                copy<TILE_ROWS>(a_map, a, job, job.first_row, terms, stage.a(), filled);
                copy<TILE_COLUMNS>(b_map, b, job, job.first_column, terms, stage.b(), filled);
            }
        });
    }
}
