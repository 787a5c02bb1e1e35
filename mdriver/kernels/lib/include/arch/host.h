// The CPU, on the fibers of the cpu back end.
#pragma once

#include "fiber.h"
#include "keywords.h"

#define RESIDENT_BOUNDS(threads, resident)
#define DEVICE __device__ __forceinline__

#include "clang.h"

constexpr u32 WAVE = MDRIVER_WAVE;

extern "C" int sched_yield();
extern "C" int usleep(unsigned);
extern "C" int clock_gettime(int, long*);

DEVICE u32 thread_index() { return executor::current->position.x; }
DEVICE u32 block_index() { return executor::current->block->position.x; }

DEVICE void barrier(int line = __builtin_LINE()) { executor::stop(executor::AT_BARRIER, line); }

DEVICE void wave_barrier(int line = __builtin_LINE()) { executor::stop(executor::AT_SHUFFLE, line); }
DEVICE u32 wave_index() { return thread_index() / WAVE; }

DEVICE float shuffle_xor(float value, u32 mask, int line = __builtin_LINE()) {
    const u32 source = executor::current->thread ^ mask;
    return __builtin_bit_cast(float, executor::shuffle(__builtin_bit_cast(u32, value), source, line));
}

template <u32> DEVICE u64 match_any(u32 value, int line = __builtin_LINE()) {
    const u32* values = executor::offer(value, line);
    u64 lanes = 0;
    for (u32 lane = 0; lane < WAVE; ++lane) lanes |= u64(values[lane] == value) << lane;
    return lanes;
}

DEVICE void* dynamic_shared() { return executor::current->block->dynamic_shared; }

DEVICE void fence() { __atomic_thread_fence(__ATOMIC_ACQ_REL); }

// Yields to other blocks, not to other threads of this one: fibers switch only at barriers and shuffles.
DEVICE void pause() {
    if (__atomic_load_n(executor::current->block->failure, __ATOMIC_RELAXED)) executor::stop(executor::ABANDONED, 0);
    sched_yield();
}
// A long wait sleeps: the other block's thread may be queued on another core, and moves only to one that is idle.
DEVICE void yield(u32 attempts) {
    constexpr u32 AWAKE = 64, SLEEP_US = 50;
    pause();
    if (attempts > AWAKE) usleep(SLEEP_US);
}
DEVICE void exit_thread() {
    __sync_bool_compare_and_swap(executor::current->block->failure, 0, executor::EXITED);
    executor::stop(executor::ABANDONED, 0);
}
DEVICE u64 clock_ns() {
    constexpr int MONOTONIC = 1;
    long now[2];
    clock_gettime(MONOTONIC, now);
    return now[0] * 1000000000ull + now[1];
}
DEVICE void opaque(u32&) {}
DEVICE u32 in_vgpr(u32 word) { return word; }
DEVICE void keep_order() {}
DEVICE void reserve_registers() {}
template <class A, class B> DEVICE void together(A&, B&) {}

namespace math {
DEVICE float rsqrt(float value) { return 1.0f / __builtin_sqrtf(value); }
DEVICE float exp2(float value) { return __builtin_exp2f(value); }
DEVICE float log2(float value) { return __builtin_log2f(value); }
DEVICE float reciprocal(float value) { return 1.0f / value; }
}  // namespace math
