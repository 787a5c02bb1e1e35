// A path of a sample with L labels goes through L + 1 pairs of states: a blank, and behind it a label, which the last
// pair lacks. All logarithms are to base 2.
#pragma once

#include "activation.h"
#include "divisor.h"

// Stands in for the logarithm of 0, whose differences would be NaN.
constexpr float IMPOSSIBLE = -1e30f;

// The logarithm of the probability of all paths into a state, without the state's own step. It grows with the number of
// steps, so fp32 would leave the gradient of a long sample only a few digits.
struct alignas(16) Pair {
    double blank, label;
};

struct Sample {
    u32 steps, labels;
    const int* first_label;

    // Bad data must not lead outside x.
    DEVICE u32 label(u32 i) const { return u32(first_label[i]) < CLASSES ? first_label[i] : 0; }
};

// The arrays in the workspace are [sample][step][pair].
struct Lattice {
    const int *labels, *label_lengths, *input_lengths;
    const u32* label_starts;
    float* emissions;    // of each pair's label; the last pair has the blank's
    Pair *alpha, *beta;  // from the first step and from the last
    double* totals;      // [sample]
    int* repeats;        // [sample][pair]: the next label of the same class, or 0; complemented if one came before
    u32 steps, samples, pairs, blank;

    DEVICE Sample sample(u32 n) const {
        const u32 room = label_starts[n + 1] - label_starts[n];
        return {at_most(steps, input_lengths[n]), at_most(room, label_lengths[n]), labels + label_starts[n]};
    }

    DEVICE u64 row(u32 n, u32 step) const { return (u64(n) * steps + step) * pairs; }
};

// LANES threads share each row of x.
struct Row {
    u64 index;
    u32 lane, step, n;

    DEVICE explicit Row(const Lattice& lattice)
        : index((u64(block_index()) * THREADS + thread_index()) / LANES), lane(thread_index() % LANES),
          step(index / lattice.samples), n(index % lattice.samples) {}
};
