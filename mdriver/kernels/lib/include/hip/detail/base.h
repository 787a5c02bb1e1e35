// Keywords, platform macros and the integer types.
#pragma once

#if defined(__CUDACC_RTC__)
#define __HIP_PLATFORM_NVIDIA__ 1
#undef __host__  // NVRTC refuses a function that is only the host's, even if nothing calls it
#define __host__
#else
#include "../../arch/keywords.h"
#define __HIP_PLATFORM_AMD__ 1
#define __align__(bytes) __attribute__((aligned(bytes)))
#ifndef __AMDGCN_WAVEFRONT_SIZE
#define __AMDGCN_WAVEFRONT_SIZE MDRIVER_WAVE
#endif
#ifndef __AMDGCN_WAVEFRONT_SIZE__
#define __AMDGCN_WAVEFRONT_SIZE__ MDRIVER_WAVE
#endif
#endif
#if defined(MDRIVER_HOST_WAVE)
#define __noinline__ __attribute__((noinline))
#endif
#if !defined(__HIP__)
#define __HIPCC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#endif

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#ifndef NULL
#define NULL nullptr
#endif

#define __INLINE __host__ __device__ __forceinline__
// A template, so that a user's own function of the same signature takes its place instead of clashing with it.
#define __REPLACEABLE template <class = void> __INLINE
#define __REPLACEABLE_ON_DEVICE template <class = void> __device__ __forceinline__

using size_t = decltype(sizeof(0));
using ptrdiff_t = long;
using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;

#define __INTEGERS(name, type)         \
    using name##_t = signed type;      \
    using u##name##_t = unsigned type; \
    namespace std { using ::name##_t; using ::u##name##_t; }
__INTEGERS(int8, char) __INTEGERS(int_least8, char) __INTEGERS(int_fast8, char)
__INTEGERS(int16, short) __INTEGERS(int_least16, short) __INTEGERS(int_fast16, long)
__INTEGERS(int32, int) __INTEGERS(int_least32, int) __INTEGERS(int_fast32, long)
__INTEGERS(int64, long) __INTEGERS(int_least64, long) __INTEGERS(int_fast64, long)
__INTEGERS(intptr, long) __INTEGERS(intmax, long)
#undef __INTEGERS

namespace std {
using ::ptrdiff_t;
using ::size_t;
using nullptr_t = decltype(nullptr);
enum class byte : unsigned char {};
}  // namespace std
