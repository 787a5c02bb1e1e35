#pragma once

#include <hip/hip_runtime.h>

// Every thread of the block gets the total.
__device__ inline float block_sum(float value) {
    __shared__ float of_wave[32];
    for (int mask = 1; mask < warpSize; mask *= 2) value += __shfl_xor(value, mask);
    __syncthreads();  // an earlier call may still be reading
    if (threadIdx.x % warpSize == 0) of_wave[threadIdx.x / warpSize] = value;
    __syncthreads();
    float total = 0;
    for (int wave = 0; wave < blockDim.x / warpSize; ++wave) total += of_wave[wave];
    return total;
}
