// For hip_runtime.h under clang: vectors, and the mathematics that needs no device library.
#pragma once

#define __VECTORS(name, type)                                                                                  \
    struct alignas(2 * sizeof(type)) name##2 { type x, y; };                                                   \
    struct alignas(4 * sizeof(type)) name##4 { type x, y, z, w; };                                             \
    __device__ __forceinline__ name##2 make_##name##2(type x, type y) { return {x, y}; }                       \
    __device__ __forceinline__ name##4 make_##name##4(type x, type y, type z, type w) { return {x, y, z, w}; }
__VECTORS(float, float)
__VECTORS(int, int)
__VECTORS(uint, unsigned)

#define __FUNCTION(type, name, formula) __device__ __forceinline__ type name(type x) { return formula; }
__FUNCTION(float, fabsf, __builtin_fabsf(x))
__FUNCTION(float, floorf, __builtin_floorf(x))
__FUNCTION(float, ceilf, __builtin_ceilf(x))
__FUNCTION(float, sqrtf, __builtin_sqrtf(x))
__FUNCTION(float, rsqrtf, 1 / __builtin_sqrtf(x))
__FUNCTION(float, expf, __builtin_expf(x))
__FUNCTION(float, logf, __builtin_logf(x))
__FUNCTION(double, fabs, __builtin_fabs(x))
__FUNCTION(double, sqrt, __builtin_sqrt(x))
__FUNCTION(double, rsqrt, 1 / __builtin_sqrt(x))

__device__ __forceinline__ float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__device__ __forceinline__ float fminf(float a, float b) { return __builtin_fminf(a, b); }
__device__ __forceinline__ float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
template <class Left, class Right> __device__ __forceinline__ auto min(Left a, Right b) { return b < a ? b : a; }
template <class Left, class Right> __device__ __forceinline__ auto max(Left a, Right b) { return a < b ? b : a; }
