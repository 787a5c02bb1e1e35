// Shuffles and votes. A mask of lanes has 64 bits on every back end, as in HIP.
#pragma once

#include "bits.h"
#include "threads.h"
#include "utility.h"

namespace __waves {

using Mask = unsigned long long;

// Moves a value of any type, word by word.
template <class Value, class Move> __device__ __forceinline__ Value by_words(Value value, Move move) {
    int words[(sizeof(Value) + 3) / 4] = {};
    memcpy(words, &value, sizeof(Value));
    for (int& word : words) word = move(word);
    memcpy(&value, words, sizeof(Value));
    return value;
}

}  // namespace __waves

#if defined(__CUDACC_RTC__)
__REPLACEABLE int __lane_id() {
    int lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

// NVRTC has the _sync forms, but only for numbers.
#define __SHUFFLE(name)                                                                                            \
    template <class Lanes, class Value, class Operand, class = std::enable_if_t<std::is_class_v<Value>>>           \
    __INLINE Value name##_sync(Lanes lanes, Value value, Operand operand, int width = warpSize) {                  \
        return __waves::by_words(value, [=](int word) { return name##_sync(uint(lanes), word, operand, width); }); \
    }                                                                                                              \
    template <class Value> __INLINE Value name(Value value, int operand, int width = warpSize) {                   \
        const uint run = ~0u >> (warpSize - width) << (__lane_id() & -width);                                      \
        return name##_sync(width == warpSize ? ~0u : run, value, operand, width);                                  \
    }
__SHUFFLE(__shfl) __SHUFFLE(__shfl_xor) __SHUFFLE(__shfl_up) __SHUFFLE(__shfl_down)
#undef __SHUFFLE

// NVRTC declares these three, but no longer compiles them.
#define __ballot(...) __waves::Mask(__ballot_sync(__activemask(), __VA_ARGS__))
#define __any(...) __any_sync(__activemask(), __VA_ARGS__)
#define __all(...) __all_sync(__activemask(), __VA_ARGS__)
#else

#if defined(MDRIVER_HOST_WAVE)
__forceinline__ int __lane_id() { return executor::current->thread % warpSize; }

namespace __waves {

__forceinline__ Mask ballot(bool predicate, Mask awaited, int line) {
    const executor::Meeting& meeting = executor::meet(predicate, awaited, line);
    Mask votes = 0;
    for (int lane = 0; lane < warpSize; ++lane) votes |= Mask(meeting.words[lane] & 1) << lane;
    return votes & meeting.lanes;
}

__forceinline__ void synchronise(Mask awaited, int line) { executor::meet(0, awaited, line); }

// A lane that is not there gives a NaN.
__forceinline__ int read_among(Mask awaited, int word, int lane, int line) {
    const executor::Meeting& meeting = executor::meet(word, awaited, line);
    return meeting.lanes >> lane & 1 ? meeting.words[lane] : -1;
}

// All lanes of this one's run must be there. If they are not, the shuffle of the whole wave has that reported.
__forceinline__ int read_in_run(int width, int word, int lane, int line) {
    if (width < warpSize) {
        const Mask run = ((1ull << width) - 1) << (__lane_id() & -width);
        const executor::Meeting& meeting = executor::meet(word, run, line);
        if (!(run & meeting.wave & ~meeting.lanes)) return meeting.lanes >> lane & 1 ? meeting.words[lane] : -1;
    }
    return executor::shuffle(word, lane, line);
}

}  // namespace __waves
#else
__device__ __forceinline__ int __lane_id() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }

// The lanes of a wave run in step, so none has to be awaited.
namespace __waves {

__device__ __forceinline__ Mask ballot(bool predicate, Mask, int) {
#if MDRIVER_WAVE == 64
    return __builtin_amdgcn_ballot_w64(predicate);
#else
    return __builtin_amdgcn_ballot_w32(predicate);
#endif
}

__device__ __forceinline__ void synchronise(Mask, int) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__device__ __forceinline__ int read_among(Mask, int word, int lane, int) {
    return __builtin_amdgcn_ds_bpermute(4 * lane, word);
}
__device__ __forceinline__ int read_in_run(int, int word, int lane, int) { return read_among(0, word, lane, 0); }

}  // namespace __waves
#endif

// The lane that each shuffle reads. Lanes are counted within aligned runs of `width`.
namespace __waves {

__device__ __forceinline__ int indexed(int lane, int width) { return (__lane_id() & -width) + (lane & (width - 1)); }
__device__ __forceinline__ int flipped(int mask, int width) {
    const int own = __lane_id(), other = own ^ mask;
    return (other < (own & -width) + width ? other : own) & (warpSize - 1);
}
__device__ __forceinline__ int below(int distance, int width) {
    const int own = __lane_id() & (width - 1);
    return indexed(own >= distance ? own - distance : own, width);
}
__device__ __forceinline__ int above(int distance, int width) {
    const int own = __lane_id() & (width - 1);
    return indexed(own + distance < width ? own + distance : own, width);
}

}  // namespace __waves

#define __SHUFFLE(name, source)                                                                                   \
    template <class Value>                                                                                        \
    __device__ __forceinline__ Value name(Value value, int operand, int width = warpSize,                         \
                                          int line = __builtin_LINE()) {                                          \
        const int lane = __waves::source(operand, width);                                                         \
        return __waves::by_words(value, [=](int word) { return __waves::read_in_run(width, word, lane, line); }); \
    }                                                                                                             \
    template <class Value, class... None>                                                                         \
    __device__ __forceinline__ Value name##_sync(__waves::Mask lanes, Value value, int operand,                   \
                                                 int width = warpSize, int line = __builtin_LINE(), None...) {    \
        const int lane = __waves::source(operand, width);                                                         \
        return __waves::by_words(value, [=](int word) { return __waves::read_among(lanes, word, lane, line); });  \
    }
__SHUFFLE(__shfl, indexed) __SHUFFLE(__shfl_xor, flipped) __SHUFFLE(__shfl_up, below) __SHUFFLE(__shfl_down, above)
#undef __SHUFFLE

__REPLACEABLE_ON_DEVICE __waves::Mask __ballot(int predicate, int line = __builtin_LINE()) {
    return __waves::ballot(predicate, 0, line);
}
__REPLACEABLE_ON_DEVICE __waves::Mask __activemask(int line = __builtin_LINE()) { return __ballot(1, line); }
__REPLACEABLE_ON_DEVICE int __any(int predicate, int line = __builtin_LINE()) { return __ballot(predicate, line) != 0; }
__REPLACEABLE_ON_DEVICE int __all(int predicate, int line = __builtin_LINE()) { return !__any(!predicate, line); }

__REPLACEABLE_ON_DEVICE __waves::Mask __ballot_sync(__waves::Mask lanes, int predicate, int line = __builtin_LINE()) {
    return __waves::ballot(predicate, lanes, line) & lanes;
}
__REPLACEABLE_ON_DEVICE int __any_sync(__waves::Mask lanes, int predicate, int line = __builtin_LINE()) {
    return __ballot_sync(lanes, predicate, line) != 0;
}
__REPLACEABLE_ON_DEVICE int __all_sync(__waves::Mask lanes, int predicate, int line = __builtin_LINE()) {
    return !__any_sync(lanes, !predicate, line);
}
__REPLACEABLE_ON_DEVICE void __syncwarp(__waves::Mask lanes = ~0ull, int line = __builtin_LINE()) {
    __waves::synchronise(lanes, line);
}
#endif
