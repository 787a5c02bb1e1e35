// AMD GPUs, from compiler builtins alone: no HIP header or device library is needed.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define RESIDENT_BOUNDS(threads, resident) __launch_bounds__(threads)
#define DEVICE __device__ inline __attribute__((always_inline))

#include "clang.h"

#if defined(__GFX9__)
constexpr u32 WAVE = 64;
#else
constexpr u32 WAVE = 32;
#endif

DEVICE u32 thread_index() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 block_index() { return __builtin_amdgcn_workgroup_id_x(); }

DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

DEVICE float shuffle_xor(float value, u32 mask) {
    const u32 source = thread_index() % WAVE ^ mask;
    return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute(source * 4, __builtin_bit_cast(int, value)));
}

DEVICE void* dynamic_shared() {
    extern __shared__ Words4 dynamic_shared_words[];
    return dynamic_shared_words;
}

DEVICE void pause() { __builtin_amdgcn_s_sleep(2); }
DEVICE u64 clock_ns() { return __builtin_readsteadycounter() * 10; }  // taken as 100 MHz; it only bounds waits
DEVICE void opaque(u32& word) { asm volatile("" : "+v"(word)); }

namespace math {
DEVICE float rsqrt(float value) { return __builtin_amdgcn_rsqf(value); }
}  // namespace math
