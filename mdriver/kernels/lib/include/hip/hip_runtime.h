// The part of HIP's kernel language that users' kernels need most, on every back end. docs/solvers.md lists it.
// It is independent of portable.h, and avoids short upper-case names, which users' constants would replace.
#pragma once

using size_t = decltype(sizeof(0));
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned int;
using int64_t = long;
using uint64_t = unsigned long;
using uint = unsigned int;

#ifndef NULL
#define NULL nullptr
#endif
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

#if defined(__CUDACC_RTC__)  // NVRTC has all the rest built in
#define INFINITY __int_as_float(0x7F800000)
#define __shfl(...) __shfl_sync(~0u, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(~0u, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(~0u, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(~0u, __VA_ARGS__)
#else
#define INFINITY __builtin_inff()
#include "../arch/keywords.h"
#include "threads.h"
#include "values.h"
#endif

// For the 16-bit types.
#define __ASSIGNMENT(type, op) __device__ type& operator op##=(float other) { return *this = float(*this) op other; }
#define __ASSIGNMENTS(type) __ASSIGNMENT(type, +) __ASSIGNMENT(type, -) __ASSIGNMENT(type, *) __ASSIGNMENT(type, /)
