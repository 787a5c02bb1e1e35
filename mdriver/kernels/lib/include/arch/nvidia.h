// NVIDIA GPUs from sm_80 on, through NVRTC.
#pragma once

#define RESIDENT_BOUNDS(threads, resident) __launch_bounds__(threads, resident)
#define GRID_CONSTANT const __grid_constant__
#define DEVICE __device__ __forceinline__

constexpr u32 WAVE = 32;

using Words2 = uint2;
using Words4 = uint4;

DEVICE u32 thread_index() { return threadIdx.x; }
DEVICE u32 block_index() { return blockIdx.x; }

DEVICE void barrier() { __syncthreads(); }
DEVICE void wave_barrier() { __syncwarp(); }
DEVICE u32 wave_index() { return __shfl_sync(~0u, threadIdx.x / WAVE, 0); }
DEVICE float shuffle_xor(float value, u32 mask) { return __shfl_xor_sync(~0u, value, mask); }
template <u32> DEVICE u64 match_any(u32 value) { return __match_any_sync(~0u, value); }
DEVICE u32 count_bits(u64 mask) { return __popcll(mask); }

DEVICE void atomic_add(u32* address, u32 value) { atomicAdd(address, value); }
DEVICE void atomic_max(u32* address, u32 value) { atomicMax(address, value); }

DEVICE void* dynamic_shared() {
    extern __shared__ Words4 dynamic_shared_words[];
    return dynamic_shared_words;
}

DEVICE u32 load_relaxed(const u32* address) {
    u32 word;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(address));
    return word;
}
DEVICE Words2 load_relaxed(const Words2* address) {
    Words2 w;
    asm volatile("ld.relaxed.gpu.global.v2.u32 {%0, %1}, [%2];" : "=r"(w.x), "=r"(w.y) : "l"(address));
    return w;
}
DEVICE Words4 load_relaxed(const Words4* address) {
    Words4 w;
    asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w.x), "=r"(w.y), "=r"(w.z), "=r"(w.w) : "l"(address));
    return w;
}
DEVICE void store_relaxed(Words2* address, Words2 w) {
    asm volatile("st.relaxed.gpu.global.v2.u32 [%0], {%1, %2};" :: "l"(address), "r"(w.x), "r"(w.y));
}
DEVICE void store_relaxed(Words4* address, Words4 w) {
    asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1, %2, %3, %4};"
                 :: "l"(address), "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w));
}
DEVICE void store_relaxed(u32* address, u32 word) {
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" :: "l"(address), "r"(word));
}
DEVICE void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
// NVRTC splits a plain assignment into words where it stands alone in a branch.
DEVICE void store_whole(Words2* address, Words2 w) {
    asm volatile("st.global.v2.u32 [%0], {%1, %2};" :: "l"(address), "r"(w.x), "r"(w.y));
}
DEVICE void store_whole(Words4* address, Words4 w) {
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" :: "l"(address), "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w));
}
DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" :: "l"(address)); }
DEVICE u32 load_from_host(const u32* address) { return *static_cast<const volatile u32*>(address); }

#if __CUDA_ARCH__ >= 900
DEVICE void allow_next_launch() { asm volatile("griddepcontrol.launch_dependents;"); }
DEVICE void await_previous_launch() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
DEVICE void allow_next_launch() {}
DEVICE void await_previous_launch() {}
#endif

DEVICE void pause() { __nanosleep(40); }
DEVICE void yield(u32) {}
DEVICE u64 clock_ns() {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}
DEVICE void trap() { __trap(); }
DEVICE void exit_thread() {
    asm volatile("exit;");
    __builtin_unreachable();
}
DEVICE void opaque(u32& word) { asm volatile("" : "+r"(word)); }
DEVICE u32 in_vgpr(u32 word) { return word; }
DEVICE void keep_order() {}
DEVICE void reserve_registers() {}
template <class A, class B> DEVICE void together(A&, B&) {}

DEVICE float half_to_float(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
DEVICE u32 floats_to_halves(float low, float high) {
    u32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
DEVICE u32 floats_to_bfloats(float low, float high) {
    u32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

namespace math {
DEVICE float fma(float a, float b, float c) { return fmaf(a, b, c); }
DEVICE float rsqrt(float value) { return rsqrtf(value); }
DEVICE float sqrt(float value) { return sqrtf(value); }
DEVICE double sqrt(double value) { return ::sqrt(value); }
DEVICE float abs(float value) { return fabsf(value); }
DEVICE double abs(double value) { return fabs(value); }
DEVICE float exp(float value) { return expf(value); }
DEVICE float log(float value) { return logf(value); }
DEVICE float max(float a, float b) { return fmaxf(a, b); }
DEVICE float min(float a, float b) { return fminf(a, b); }
DEVICE float at_least(float low, float v) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(v) : "f"(low));
    return v;
}
DEVICE float at_most(float high, float v) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(v) : "f"(high));
    return v;
}
DEVICE float maximum(float a, float b) { return at_least(a, b); }
DEVICE float minimum(float a, float b) { return at_most(a, b); }
DEVICE float exp2(float value) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}
DEVICE float log2(float value) {
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}
DEVICE float reciprocal(float value) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}
}  // namespace math
