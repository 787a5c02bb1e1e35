// For hip_runtime.h under clang: thread indices, barriers, shuffles and atomics. `line` lets the cpu back end say where
// threads diverge.
#pragma once

constexpr int warpSize = MDRIVER_WAVE;

#if defined(MDRIVER_HOST_WAVE)
#include "fiber.h"

using dim3 = executor::Extent;
#define threadIdx dim3(executor::current->position)
#define blockIdx dim3(executor::current->block->position)
#define blockDim dim3(executor::current->block->threads)
#define gridDim dim3(executor::current->block->grid)

__forceinline__ void __syncthreads(int line = __builtin_LINE()) { executor::stop(executor::AT_BARRIER, line); }
__forceinline__ void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__forceinline__ int __lane_id() { return executor::current->thread % warpSize; }
__forceinline__ int __word_of_lane(int word, int lane, int line) { return executor::shuffle(word, lane, line); }
#else
struct dim3 {
    unsigned x, y, z;
};

// The first of the arguments that the runtime adds, in code object version 5.
struct __LaunchSizes {
    unsigned blocks[3];
    unsigned short threads[3];
};
__device__ __forceinline__ __LaunchSizes __launch_sizes() {
    return *(const __LaunchSizes*)__builtin_amdgcn_implicitarg_ptr();
}

#define __XYZ(get) dim3{get##_x(), get##_y(), get##_z()}
#define __THREE(array) dim3{array[0], array[1], array[2]}
#define threadIdx (__XYZ(__builtin_amdgcn_workitem_id))
#define blockIdx (__XYZ(__builtin_amdgcn_workgroup_id))
#define blockDim (__THREE(__launch_sizes().threads))
#define gridDim (__THREE(__launch_sizes().blocks))

__device__ __forceinline__ void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
__device__ __forceinline__ void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__device__ __forceinline__ int __lane_id() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
__device__ __forceinline__ int __word_of_lane(int word, int lane, int) {
    return __builtin_amdgcn_ds_bpermute(4 * lane, word);
}
#endif

// Lanes are counted within aligned runs of `width`.
template <class Value>
__device__ __forceinline__ Value __shfl(Value value, int lane, int width = warpSize, int line = __builtin_LINE()) {
    int words[(sizeof(Value) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof(Value));
    for (int& word : words) word = __word_of_lane(word, (__lane_id() & -width) + (lane & (width - 1)), line);
    __builtin_memcpy(&value, words, sizeof(Value));
    return value;
}
template <class Value>
__device__ __forceinline__ Value __shfl_xor(Value value, int mask, int width = warpSize, int line = __builtin_LINE()) {
    const int own = __lane_id(), other = own ^ mask;
    return __shfl(value, other < (own & -width) + width ? other : own, warpSize, line);
}
template <class Value>
__device__ __forceinline__ Value __shfl_up(Value value, int distance, int width = warpSize,
                                           int line = __builtin_LINE()) {
    const int own = __lane_id() & (width - 1);
    return __shfl(value, own >= distance ? own - distance : own, width, line);
}
template <class Value>
__device__ __forceinline__ Value __shfl_down(Value value, int distance, int width = warpSize,
                                             int line = __builtin_LINE()) {
    const int own = __lane_id() & (width - 1);
    return __shfl(value, own + distance < width ? own + distance : own, width, line);
}

template <class Value, class Amount> __device__ __forceinline__ Value atomicAdd(Value* address, Amount amount) {
    return __scoped_atomic_fetch_add(address, Value(amount), __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
