// The host's processor, on the fibers of the cpu back end.
#pragma once

#include "fiber.h"

#define __global__
#define __device__
#define __shared__ __attribute__((used)) static thread_local  // `used`, or an array never written folds to zeros
#define __launch_bounds__(threads)
#define RESIDENT_BOUNDS(threads, resident)
#define DEVICE inline __attribute__((always_inline))

#include "clang.h"

constexpr u32 WAVE = MDRIVER_HOST_WAVE;

extern "C" int sched_yield();
extern "C" int clock_gettime(int, long*);

namespace executor {
static thread_local Fiber* current;

DEVICE void stop(Stop why, int line) {
    Fiber* self = current;
    self->yield(why, line);
    current = self;
}
}  // namespace executor

DEVICE u32 thread_index() { return executor::current->thread; }
DEVICE u32 block_index() { return executor::current->block->index; }

DEVICE void barrier(int line = __builtin_LINE()) { executor::stop(executor::AT_BARRIER, line); }

DEVICE float shuffle_xor(float value, u32 mask, int line = __builtin_LINE()) {
    executor::Fiber& self = *executor::current;
    u32* lanes = self.block->exchange[self.shuffles++ % 2];
    lanes[self.thread % WAVE] = __builtin_bit_cast(u32, value);
    executor::stop(executor::AT_SHUFFLE, line);
    return __builtin_bit_cast(float, lanes[(self.thread ^ mask) % WAVE]);
}

DEVICE void* dynamic_shared() { return executor::current->block->dynamic_shared; }

// Gives way to other blocks, not to other threads of this one: fibers switch only at barriers and shuffles.
DEVICE void pause() {
    if (__atomic_load_n(executor::current->block->failure, __ATOMIC_RELAXED)) executor::stop(executor::ABANDONED, 0);
    sched_yield();
}
DEVICE u64 clock_ns() {
    constexpr int MONOTONIC = 1;
    long now[2];
    clock_gettime(MONOTONIC, now);
    return now[0] * 1000000000ull + now[1];
}
DEVICE void opaque(u32&) {}

namespace math {
DEVICE float rsqrt(float value) { return 1.0f / __builtin_sqrtf(value); }
}  // namespace math
