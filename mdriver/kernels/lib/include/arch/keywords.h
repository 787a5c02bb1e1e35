// HIP's keywords and the wave's width, for the two targets compiled by clang.
#pragma once

#if defined(MDRIVER_HOST_WAVE)
#include "fiber.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ __attribute__((used)) MDRIVER_APART thread_local  // `used`, or an array never written folds to zeros
#define __launch_bounds__(...)
#define MDRIVER_WAVE MDRIVER_HOST_WAVE
#else
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#if defined(__GFX8__) || defined(__GFX9__)
#define MDRIVER_WAVE 64
#else
#define MDRIVER_WAVE 32
#endif
#endif

#define __forceinline__ inline __attribute__((always_inline))
