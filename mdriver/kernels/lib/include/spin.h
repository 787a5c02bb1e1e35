// Waiting for another block.
#pragma once

#include "portable.h"

// In the host's memory; runtime/wait_limit.py is the other end. The host discards all results once it is exceeded.
struct WaitLimit {
    u32 ms;  // by clock_ns
    u32 exceeded;
};

// The thread ends at the limit, or once another has, so that a block which is not resident cannot hang the device. A
// second way out of the loop, to carry on, would cost rnn up to a fifth on NVIDIA.
template <class Attempt> DEVICE void spin_until(WaitLimit* limit, Attempt succeeds) {
    constexpr u32 UNTIMED = 1024;  // attempts, as reading the clock or the host's memory is slow
    u64 deadline = 0;
    for (u32 attempts = 1; !succeeds(); ++attempts) {
        yield(attempts);
        if (attempts % UNTIMED) continue;
        if (!deadline) deadline = clock_ns() + load_from_host(&limit->ms) * 1'000'000ull;
        if (load_from_host(&limit->exceeded) || clock_ns() > deadline) {
            store_relaxed(&limit->exceeded, 1);
            exit_thread();
        }
    }
}
