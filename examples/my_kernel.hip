// y = scale * (x - mean) / sqrt(variance + eps) + bias. One block takes one channel, and reads it three times.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include "block_sum.h"

extern "C" __global__ void __launch_bounds__(THREADS) normalise(
    const DATA* x, const float* scale, const float* bias, DATA* y, float* saved_mean, float* saved_inv,
    int batch, int plane, float eps) {
    const size_t channel = blockIdx.x, count = size_t(batch) * plane;
    const auto at = [&](size_t i) { return (i / plane * gridDim.x + channel) * plane + i % plane; };

    float sum = 0;
    for (size_t i = threadIdx.x; i < count; i += THREADS) sum += x[at(i)];
    const float mean = block_sum(sum) / count;

    float squares = 0;
    for (size_t i = threadIdx.x; i < count; i += THREADS) squares += (x[at(i)] - mean) * (x[at(i)] - mean);
    const float inv = rsqrtf(block_sum(squares) / count + eps);

    for (size_t i = threadIdx.x; i < count; i += THREADS)
        y[at(i)] = (x[at(i)] - mean) * inv * scale[channel] + bias[channel];
    if (saved_mean && threadIdx.x == 0) {
        saved_mean[channel] = mean;
        saved_inv[channel] = inv;
    }
}
