// Every direction on Hopper's copy engine and wgmma.
#include "../../lib/tiles/hopper.h"
#include "epilogue.h"
#include "wave_epilogue.h"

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
        map.copy_pixels<RANK>(target, done, job.group * window.group_stride + channels.index, pixel, image,
                              channels.shift);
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

KERNEL_RESIDENT(THREADS, RESIDENT) conv_hopper(
    GRID_CONSTANT TensorMap a_map, GRID_CONSTANT TensorMap b_map, OperandA a, OperandB b, Result result,
    GRID_CONSTANT Product product, u32 blocks) {
    Ring ring(a_map, b_map);
    if (ring.wave_multiplies()) {
        for_each_job(product, blocks, [&](const Job& job) {
            const WaveEpilogue<GROUP_ROWS, DOWN, ACROSS> epilogue(result.epilogue, job, ring.corner(), ring.passage());
            WaveSums sums = {};
            ring.multiply(job.steps, sums);
            epilogue.finish(sums);
            write_sums<GROUP_ROWS>(sums, ring.corner(), job, result, ring.passage());
        });
    } else if (elect_lane()) {
        for_each_job(product, blocks, [&](const Job& job) {
            NO_UNROLL for (u32 step = 0; step < job.steps; ++step) {
                const InSlab terms = job.term_at(step);
                ring.fill([&](Stage& stage, AsyncBarrier& filled) {
                    copy<TILE_ROWS>(a_map, a, job, job.first_row, terms, stage.a(), filled);
                    copy<TILE_COLUMNS>(b_map, b, job, job.first_column, terms, stage.b(), filled);
                });
            }
        });
    }
}
