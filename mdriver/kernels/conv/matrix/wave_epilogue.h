// A fusion's epilogue on a wave's sums, in their registers.
#pragma once

#include "../../lib/tiles/passage.h"
#include "product.h"

// The sums begin at that row and column of the job's tile, and lie ROW_PITCH rows below each other.
template <u32 ROW_PITCH, u32 DOWN, u32 ACROSS> class WaveEpilogue {
public:
    // Folds each of the wave's channels once, into its passage, which is idle until the sums are written.
    DEVICE WaveEpilogue(const Epilogue& epilogue, const Job& job, Spot corner, WaveRows& passage)
        : epilogue(epilogue), job(job), corner(corner), affines(reinterpret_cast<Affine*>(&passage)) {
        if constexpr (HAS_CHANNEL_AFFINES) {
            Affine own[TURNS];
            UNROLL for (u32 turn = 0; turn < TURNS; ++turn) {
                const u32 i = (turn * WAVE + lane_index()) % CHANNELS;
                own[turn] = epilogue.of_channel_at(IN_COLUMNS ? offset_of({0, i}) : offset_of({row_of(i), 0}));
            }
            UNROLL for (u32 turn = 0; turn < TURNS; ++turn) affines[turn * WAVE + lane_index()] = own[turn];
            wave_barrier();
        }
    }

    DEVICE void finish(SumTile<Sum> (&sums)[DOWN][ACROSS]) const {
        if constexpr (FUSED)
            UNROLL for (u32 across = 0; across < ACROSS; ++across)
                UNROLL for (u32 down = 0; down < DOWN; ++down)
                    UNROLL for (u32 i = 0; i < TILE * TILE / WAVE; i += SUM_RUN)
                        finish_run(sums[down][across].of + i, down * TILE + sum_spot(i).line,
                                   across * TILE + sum_spot(i).along);
        if constexpr (HAS_CHANNEL_AFFINES) wave_barrier();
    }

private:
    static constexpr bool IN_COLUMNS = B_ALONG_TERMS && !INTO_PLANES;  // the channels; or else they are the rows
    static constexpr u32 CHANNELS = (IN_COLUMNS ? ACROSS : DOWN) * TILE, TURNS = (CHANNELS + WAVE - 1) / WAVE;
    static_assert(TURNS * WAVE * sizeof(Affine) <= sizeof(WaveRows));

    const Epilogue& epilogue;
    const Job& job;
    const Spot corner;
    Affine* const affines;

    static DEVICE u32 row_of(u32 own_row) { return own_row / TILE * ROW_PITCH + own_row % TILE; }

    // Sums beyond the result take the parameters of one within it.
    DEVICE Offset offset_of(Spot spot) const {
        const Target row = job.target_of_row(corner.line + spot.line),
                     column = job.target_of_column(corner.along + spot.along);
        return (row.exists ? row.offset : 0) + (column.exists ? column.offset : 0);
    }

    DEVICE void finish_run(Sum* run, u32 own_row, u32 column) const {
        if constexpr (NORM == BY_FEATURE) {
            epilogue.finish_run<SUM_RUN>(run, epilogue.of_feature_at(offset_of({row_of(own_row), column})));
        } else if constexpr (HAS_CHANNEL_AFFINES && IN_COLUMNS) {
            epilogue.finish_run<SUM_RUN>(run, affines + column);
        } else {
            const Affine affine = HAS_CHANNEL_AFFINES ? affines[own_row] : Affine{};
            UNROLL for (u32 i = 0; i < SUM_RUN; ++i) run[i] = epilogue(run[i], affine);
        }
    }
};
