// Keeps the stream busy until the host has queued a whole sample, so that launch delay stays out of its time.
#include "portable.h"

struct Latch {
    u32 open, timed_out;
};

KERNEL(1) hold(Latch* latch, u64 timeout_ns) {
    const u64 deadline = clock_ns() + timeout_ns;
    while (!load_from_host(&latch->open)) {
        if (clock_ns() > deadline) {  // work that synchronises would wait for this kernel for ever
            latch->timed_out = 1;
            return;
        }
        pause();
    }
}
