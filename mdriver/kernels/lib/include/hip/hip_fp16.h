// __half as a storage type: it converts to and from float, in which all arithmetic on it is done.
#pragma once

#include "hip_runtime.h"

struct __half {
    unsigned short bits;

    __half() = default;
#if defined(__CUDACC_RTC__)
    __device__ __half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
    __device__ operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
#else
    __device__ __half(float value) : bits(__builtin_bit_cast(unsigned short, _Float16(value))) {}
    __device__ operator float() const { return __builtin_bit_cast(_Float16, bits); }
#endif
    __ASSIGNMENTS(__half)
};
struct alignas(4) __half2 {
    __half x, y;
};
using half = __half;
using half2 = __half2;

__device__ __forceinline__ __half __float2half(float value) { return value; }
__device__ __forceinline__ float __half2float(__half value) { return value; }
__device__ __forceinline__ __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
__device__ __forceinline__ float2 __half22float2(__half2 pair) { return {pair.x, pair.y}; }
