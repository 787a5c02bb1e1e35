// Waiting for another block.
#pragma once

#include "portable.h"

// Traps after 20 s, so that a block which is not resident cannot hang the device.
template <class Attempt> DEVICE void spin_until(Attempt succeeds) {
    constexpr u64 TIMEOUT_NS = 20'000'000'000;
    constexpr u32 UNTIMED = 1024;  // attempts, as reading the clock is slow
    u64 deadline = 0;
    for (u32 attempts = 1; !succeeds(); ++attempts) {
        yield();
        if (attempts % UNTIMED) continue;
        if (!deadline) deadline = clock_ns() + TIMEOUT_NS;
        else if (clock_ns() > deadline) trap();
    }
}
