// Cooperative groups: the block, and its tiles of up to a wave. `line` is for the cpu back end, as in detail/threads.h.
#pragma once

#include "hip_runtime.h"

#if defined(__CUDACC_RTC__)
#define __AND_LINE
#else
#define __AND_LINE , line
#endif
#define __MEMBER __device__ __forceinline__

namespace cooperative_groups {

struct thread_block {
    static __MEMBER dim3 group_index() { return blockIdx; }
    static __MEMBER dim3 thread_index() { return threadIdx; }
    static __MEMBER dim3 group_dim() { return blockDim; }
    static __MEMBER uint size() { return blockDim.x * blockDim.y * blockDim.z; }
    static __MEMBER uint num_threads() { return size(); }
    static __MEMBER uint thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
#if defined(__CUDACC_RTC__)
    static __MEMBER void sync(int = 0) { __syncthreads(); }
#else
    static __MEMBER void sync(int line = __builtin_LINE()) { __syncthreads(line); }
#endif
};

template <uint Size, class Parent = void> struct thread_block_tile {
    static_assert(Size && Size <= warpSize && !(Size & (Size - 1)), "a tile is a power of two, and at most a wave");

    uint parent_size, parent_rank;

    static __MEMBER constexpr uint size() { return Size; }
    static __MEMBER constexpr uint num_threads() { return Size; }
    static __MEMBER uint thread_rank() { return __lane_id() % Size; }
    __MEMBER uint meta_group_size() const { return (parent_size + Size - 1) / Size; }
    __MEMBER uint meta_group_rank() const { return parent_rank / Size; }
    template <class Other> __MEMBER operator thread_block_tile<Size, Other>() const {
        return {parent_size, parent_rank};
    }

    static __MEMBER void sync(int line = __builtin_LINE()) { __syncwarp(lanes() __AND_LINE); }
    static __MEMBER __waves::Mask ballot(int predicate, int line = __builtin_LINE()) {
        return (__ballot_sync(lanes(), predicate __AND_LINE) & lanes()) >> first_lane();
    }
    static __MEMBER int any(int predicate, int line = __builtin_LINE()) { return ballot(predicate, line) != 0; }
    static __MEMBER int all(int predicate, int line = __builtin_LINE()) { return !any(!predicate, line); }

#define __SHUFFLE(name)                                                                                        \
    template <class Value> static __MEMBER Value name(Value value, int operand, int line = __builtin_LINE()) { \
        return __##name##_sync(lanes(), value, operand, Size __AND_LINE);                                      \
    }
    __SHUFFLE(shfl) __SHUFFLE(shfl_xor) __SHUFFLE(shfl_up) __SHUFFLE(shfl_down)
#undef __SHUFFLE

  private:
    static __MEMBER uint first_lane() { return __lane_id() / Size * Size; }
    static __MEMBER __waves::Mask lanes() { return ~0ull >> (64 - Size) << first_lane(); }
};

__MEMBER thread_block this_thread_block() { return {}; }
template <uint Size, class Parent> __MEMBER thread_block_tile<Size> tiled_partition(const Parent& parent) {
    return {parent.size(), parent.thread_rank()};
}
template <class Group> __MEMBER void sync(const Group& group, int line = __builtin_LINE()) { group.sync(line); }

}  // namespace cooperative_groups

#undef __MEMBER
#undef __AND_LINE
