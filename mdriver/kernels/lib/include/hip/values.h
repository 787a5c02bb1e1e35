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

#define __align__(bytes) __attribute__((aligned(bytes)))

#define __FUNCTION(type, name, formula) __device__ __forceinline__ type name(type x) { return formula; }
#define __OF_FLOAT(name, formula) __FUNCTION(float, name##f, formula) __FUNCTION(float, name, formula)
__OF_FLOAT(fabs, __builtin_fabsf(x))
__OF_FLOAT(floor, __builtin_floorf(x))
__OF_FLOAT(ceil, __builtin_ceilf(x))
__OF_FLOAT(sqrt, __builtin_sqrtf(x))
__OF_FLOAT(exp, __builtin_expf(x))
__OF_FLOAT(log, __builtin_logf(x))
#if defined(__AMDGCN__)
__OF_FLOAT(rsqrt, __builtin_amdgcn_rsqf(x))
__FUNCTION(float, __expf, __builtin_amdgcn_exp2f(x * 1.44269504f))
__FUNCTION(float, __logf, __builtin_amdgcn_logf(x) * 0.69314718f)
#else
__OF_FLOAT(rsqrt, 1 / __builtin_sqrtf(x))
__FUNCTION(float, __expf, __builtin_expf(x))
__FUNCTION(float, __logf, __builtin_logf(x))
#endif
__FUNCTION(double, fabs, __builtin_fabs(x))
__FUNCTION(double, floor, __builtin_floor(x))
__FUNCTION(double, ceil, __builtin_ceil(x))
__FUNCTION(double, sqrt, __builtin_sqrt(x))
__FUNCTION(double, rsqrt, 1 / __builtin_sqrt(x))
__FUNCTION(int, abs, __builtin_abs(x))
__FUNCTION(float, abs, __builtin_fabsf(x))
__FUNCTION(double, abs, __builtin_fabs(x))
// These need a device library. Without the declarations, a double would silently be narrowed.
__device__ double exp(double) = delete;
__device__ double log(double) = delete;

__device__ __forceinline__ float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__device__ __forceinline__ float fminf(float a, float b) { return __builtin_fminf(a, b); }
__device__ __forceinline__ float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
template <class Left, class Right> __device__ __forceinline__ auto min(Left a, Right b) { return +b < +a ? +b : +a; }
template <class Left, class Right> __device__ __forceinline__ auto max(Left a, Right b) { return +a < +b ? +b : +a; }
