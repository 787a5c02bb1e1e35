// One round of a sweep, with a thread for each unit of each sample. Between the rounds gemm makes `products` of `sent`.
// The padding of `sent` keeps the workspace's zeros.
#include "sweep.h"

KERNEL(THREADS)
rnn_round(Sweep sweep, Sequences sequences, Ends ends, const T* products, T* sent, State* states, u32 round) {
    const u64 thread = u64(block_index()) * THREADS + thread_index();
    const u32 line = thread / HIDDEN, direction = DIRECTIONS > 1 && line >= sequences.samples;
    const Unit unit = {direction, line - direction * sequences.samples, u32(thread % HIDDEN)};
    allow_next_launch();
    if (unit.sample >= sequences.samples) return;
    const u32 row = sequences.row_of(unit, round);
    const bool alive = row != Sequences::NO_ROW;
    const Sweep::Biases biases = sweep.biases_of(unit);
    if (alive) sweep.prefetch_inputs(sequences, unit, row);
    await_previous_launch();

    const u64 own = sequences.by_sample(unit);
    const auto inputs = alive ? sweep.read(sequences, unit, row) : Sweep::Inputs{};
    using Product = Parts<RECEIVES>;
    const Product product = round ? Product::load(products + u64(line) * PRODUCT_PITCH + unit.index) : Product{};
    const auto step = Sweep::step(alive, inputs, biases, product.widened(), round ? states[own] : ends.first(own));
    states[own] = step.state;
    store_parts(sent + u64(line) * SENT_PITCH + unit.index, step.sent);
    if (alive) sweep.write(sequences, unit, row, step);
    if (round == sequences.steps) ends.leave(own, step.state);
}
