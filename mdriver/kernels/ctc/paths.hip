// Three blocks for each sample: one sums the paths from its first step, one those from its last, and one links its
// repeated labels. Backwards the recursion is the same, on reversed steps and labels. A thread has OWN adjacent pairs.
#include "lattice.h"

DEVICE double log_add(double a, double b) {
    return (a > b ? a : b) + math::log2(1 + math::exp2(-math::abs(float(a - b))));
}

DEVICE void link_repeats(const Lattice& lattice, u32 n, Sample sample) {
    for (u32 i = thread_index(); i < sample.labels; i += THREADS) {
        const u32 own = sample.label(i);
        u32 next = 0, earlier = 0;
        for (u32 other = sample.labels; other-- > 0;)
            if (sample.label(other) == own) next = other > i ? other : next, earlier |= other < i;
        lattice.repeats[u64(n) * lattice.pairs + i] = earlier ? ~next : next;
    }
}

DEVICE void sum_paths(const Lattice& lattice, u32 n, Sample sample, bool backwards, float* loss) {
    constexpr u32 AHEAD = OWN < 8 ? 8 / OWN : 1;  // steps whose emissions are loaded together, one such group ahead
    const u32 first = thread_index() * OWN, labels = sample.labels;
    const auto row_at = [&](u32 count) { return lattice.row(n, backwards ? sample.steps - 1 - count : count); };
    const auto place_of = [&](u32 pair) { return backwards ? labels - 1 - pair : pair; };
    struct Emissions {
        float blank, labels[OWN];
    };
    const auto emissions_at = [&](u32 count) {
        const float* row = lattice.emissions + row_at(count < sample.steps ? count : 0);
        Emissions own = {row[labels]};
        UNROLL for (u32 i = 0; i < OWN; ++i) own.labels[i] = row[first + i < labels ? place_of(first + i) : labels];
        return own;
    };

    Pair* const kept = backwards ? lattice.beta : lattice.alpha;
    Pair pairs[OWN];
    bool may_skip[OWN];  // the blank between its label and the one before
    UNROLL for (u32 i = 0, pair = first; i < OWN; ++i, ++pair) {
        pairs[i] = {pair ? IMPOSSIBLE : 0, IMPOSSIBLE};
        may_skip[i] = pair && pair < labels && sample.label(place_of(pair)) != sample.label(place_of(pair - 1));
    }
    Emissions coming[AHEAD];
    UNROLL for (u32 ahead = 0; ahead < AHEAD; ++ahead) coming[ahead] = emissions_at(ahead);

    __shared__ double last_labels[2][THREADS];
    const auto label_before = [&](u32 count) {
        last_labels[count % 2][thread_index()] = pairs[OWN - 1].label;
        barrier();
        return first ? last_labels[count % 2][thread_index() - 1] : IMPOSSIBLE;
    };
    NO_UNROLL for (u32 done = 0; done < sample.steps; done += AHEAD) {
        Emissions current[AHEAD];
        UNROLL for (u32 ahead = 0; ahead < AHEAD; ++ahead)
            current[ahead] = coming[ahead], coming[ahead] = emissions_at(done + AHEAD + ahead);
        UNROLL for (u32 ahead = 0, count = done; ahead < AHEAD; ++ahead, ++count) {
            if (count >= sample.steps) break;
            const Emissions emissions = current[ahead];
            double before = label_before(count);
            UNROLL for (u32 i = 0; i < OWN; ++i) {
                const Pair old = pairs[i];
                const double blank = log_add(old.blank, before);
                const double label = log_add(log_add(old.label, old.blank), may_skip[i] ? before : IMPOSSIBLE);
                if (first + i <= labels) kept[row_at(count) + first + i] = {blank, label};
                pairs[i] = {blank + emissions.blank, label + emissions.labels[i]}, before = old.label;
            }
        }
    }
    double before = label_before(sample.steps);
    UNROLL for (u32 i = 0; i < OWN; before = pairs[i++].label)
        if (first + i == labels && !backwards) {
            const double total = lattice.totals[n] = log_add(pairs[i].blank, before);
            loss[n] = total < IMPOSSIBLE / 2 ? bit_cast<float>(0x7F800000) : float(-total) * math::LN_2;
        }
}

KERNEL(THREADS) ctc_paths(Lattice lattice, float* loss) {
    const u32 n = block_index() % lattice.samples, task = block_index() / lattice.samples;
    if (task < 2) sum_paths(lattice, n, lattice.sample(n), task == 1, loss);
    else link_repeats(lattice, n, lattice.sample(n));
}
