// Takes from dx the share of the paths that have each class at each step. Without the softmax that share is divided by
// the class's probability. The first label of a class adds up its repeats in order, so there are no atomics.
#include "lattice.h"
#include "sums.h"

KERNEL(THREADS) ctc_gradient(Lattice lattice, float* dx) {
    const Row row(lattice);
    const Sample sample = lattice.sample(row.n);
    const bool alive = row.step < sample.steps;
    const u64 first = lattice.row(row.n, row.step);
    const Pair *alpha = lattice.alpha + first, *beta = lattice.beta + first;
    const int* repeats = lattice.repeats + u64(row.n) * lattice.pairs;
    const double total = lattice.totals[row.n];
    const auto share = [&](double paths, u32 pair) {
        return math::exp2(float(paths - total + (APPLIES_SOFTMAX ? lattice.emissions[first + pair] : 0)));
    };
    dx += row.index * CLASSES;

    Sums<1> of_blanks = {};
    for (u32 i = row.lane; alive && i <= sample.labels; i += LANES) {
        of_blanks.of[0] += share(alpha[i].blank + beta[sample.labels - i].blank, sample.labels);
        if (i == sample.labels || repeats[i] < 0) continue;
        float sum = 0;
        for (int at = i, next; true; at = next) {
            sum += share(alpha[at].label + beta[sample.labels - 1 - at].label, i);
            if (!(next = repeats[at] < 0 ? ~repeats[at] : repeats[at])) break;
        }
        dx[sample.label(i)] -= sum;
    }
    of_blanks = add_across_lanes<LANES>(of_blanks);
    if (alive && row.lane == 0) dx[lattice.blank] -= of_blanks.of[0];
}
