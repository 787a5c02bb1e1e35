// Reads x once. It gathers the log-probabilities of each sample's labels, and starts dx as the softmax, or as zeros.
#include "lattice.h"
#include "sums.h"

template <class Merge> DEVICE float across_row(float value, Merge merge) {
    if constexpr (LANES > WAVE) return reduce_across_block<THREADS>(value, merge);
    else return reduce_across_lanes<LANES>(value, merge);
}

KERNEL(THREADS) ctc_emissions(Lattice lattice, const float* x, float* dx) {
    constexpr u32 ALL = (CLASSES + LANES - 1) / LANES, HELD = ALL < MOST_HELD ? ALL : MOST_HELD;
    constexpr float NOTHING = -3.4028235e38f;
    const Row row(lattice);
    const Sample sample = lattice.sample(row.n);
    const bool alive = row.step < sample.steps, reads = alive && APPLIES_SOFTMAX;
    x += row.index * CLASSES, dx += row.index * CLASSES;

    // What is beyond the registers is read again.
    float held[HELD];
    UNROLL for (u32 i = 0; i < HELD; ++i)
        held[i] = reads && i * LANES + row.lane < CLASSES ? x[i * LANES + row.lane] : NOTHING;
    const auto for_each_class = [&](auto visit) {
        UNROLL for (u32 i = 0; i < HELD; ++i)
            if (i * LANES + row.lane < CLASSES) visit(i * LANES + row.lane, held[i]);
        for (u32 c = HELD * LANES + row.lane; c < CLASSES; c += LANES) visit(c, reads ? x[c] : NOTHING);
    };
    float largest = 0, sum = 1;
    const auto relative = [&](float score) { return (score - largest) * math::LOG2_E; };
    if constexpr (APPLIES_SOFTMAX) {
        largest = NOTHING, sum = 0;
        for_each_class([&](u32, float score) { largest = math::max(largest, score); });
        largest = across_row(largest, [](float a, float b) { return math::max(a, b); });
        for_each_class([&](u32, float score) { sum += math::exp2(relative(score)); });
        sum = across_row(sum, [](float a, float b) { return a + b; });
    }
    const float factor = math::reciprocal(sum), log_sum = math::log2(sum);
    if (row.step < lattice.steps)
        for_each_class([&](u32 c, float score) { dx[c] = reads ? math::exp2(relative(score)) * factor : 0; });
    for (u32 i = row.lane; alive && i <= sample.labels; i += LANES) {
        const float score = x[i < sample.labels ? sample.label(i) : lattice.blank];
        lattice.emissions[lattice.row(row.n, row.step) + i] = math::at_least(IMPOSSIBLE, relative(score) - log_sum);
    }
}
