// __hip_bfloat16 as a storage type: it converts to and from float, in which all arithmetic on it is done.
#pragma once

#include "hip_runtime.h"

struct __hip_bfloat16 {
    unsigned short bits;

    __hip_bfloat16() = default;
    __device__ __hip_bfloat16(float value) {
        const union { float value; unsigned bits; } wide = {value};
        bits = value != value ? 0x7FFF : (wide.bits + 0x7FFF + (wide.bits >> 16 & 1)) >> 16;  // to nearest even
    }
    __device__ operator float() const {
        const union { unsigned bits; float value; } wide = {unsigned(bits) << 16};
        return wide.value;
    }
    __ASSIGNMENTS(__hip_bfloat16)
};

__device__ __forceinline__ __hip_bfloat16 __float2bfloat16(float value) { return value; }
__device__ __forceinline__ float __bfloat162float(__hip_bfloat16 value) { return value; }
