// AMD GPUs, from compiler builtins alone: no HIP header or device library is needed.
#pragma once

#include "keywords.h"

#define RESIDENT_BOUNDS(threads, resident) __launch_bounds__(threads)
#define DEVICE __device__ __forceinline__

#include "amd_waits.h"
#include "clang.h"

constexpr u32 WAVE = MDRIVER_WAVE;

DEVICE u32 thread_index() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 block_index() { return __builtin_amdgcn_workgroup_id_x(); }

DEVICE void barrier() {
#if __clang_major__ >= 19
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __wait_for_lds();
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
#else  // ROCm 6.3's clang has no fence for LDS alone, so this one waits for global loads too
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __wait_for_lds();
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#endif
}

DEVICE void wave_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
DEVICE u32 wave_index() { return __builtin_amdgcn_readfirstlane(thread_index() / WAVE); }

DEVICE float shuffle_xor(float value, u32 mask) {
    const u32 source = thread_index() % WAVE ^ mask;
    return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute(source * 4, __builtin_bit_cast(int, value)));
}

DEVICE u64 ballot(bool vote) {
#if MDRIVER_WAVE == 64
    return __builtin_amdgcn_ballot_w64(vote);
#else
    return __builtin_amdgcn_ballot_w32(vote);
#endif
}
template <u32 BITS> DEVICE u64 match_any(u32 value) {
    u64 lanes = ballot(true);
    _Pragma("unroll") for (u32 bit = 0; bit < BITS; ++bit) {
        const bool set = value >> bit & 1;
        lanes &= ballot(set) ^ (u64(set) - 1);
    }
    return lanes;
}

DEVICE void* dynamic_shared() {
    extern __shared__ Words4 dynamic_shared_words[];
    return dynamic_shared_words;
}

DEVICE void fence() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent"); }

DEVICE void pause() { __builtin_amdgcn_s_sleep(2); }
DEVICE void yield(u32) {}
DEVICE void exit_thread() { __builtin_amdgcn_endpgm(); }
// True if the counter runs at 100 MHz. MI200's runs at 25, so the host scales each limit by the device's own rate.
#if __has_builtin(__builtin_readsteadycounter)
DEVICE u64 clock_ns() { return __builtin_readsteadycounter() * 10; }
#elif defined(__GFX11__) || defined(__GFX12__)
DEVICE u64 clock_ns() { return __builtin_amdgcn_s_sendmsg_rtnl(0x83) * 10; }  // MSG_RTN_GET_REALTIME
#else
DEVICE u64 clock_ns() { return __builtin_amdgcn_s_memrealtime() * 10; }
#endif
DEVICE void opaque(u32& word) { asm volatile("" : "+v"(word)); }
DEVICE u32 in_vgpr(u32 word) { return opaque(word), word; }
DEVICE void keep_order() { __builtin_amdgcn_sched_barrier(0); }
// Two blocks with all the LDS that they may have fit a unit of RDNA.
DEVICE void reserve_registers() {
#if MDRIVER_WAVE == 32
    asm volatile("" ::: "v255");
#endif
}
template <class A, class B> DEVICE void together(A& a, B& b) { asm("" : "+v"(a), "+v"(b)); }

namespace math {
DEVICE float rsqrt(float value) { return __builtin_amdgcn_rsqf(value); }
DEVICE float exp2(float value) { return __builtin_amdgcn_exp2f(value); }
DEVICE float log2(float value) { return __builtin_amdgcn_logf(value); }
DEVICE float reciprocal(float value) { return __builtin_amdgcn_rcpf(value); }
}  // namespace math
