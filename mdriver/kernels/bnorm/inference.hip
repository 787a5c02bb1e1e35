// y = act(scale * (x - mean) / sqrt(variance + eps) + bias), from given statistics.
#include "common.h"

static_assert(ROUNDS == 1, "there is no first pass to load the last round");

KERNEL_RESIDENT(THREADS, RESIDENT) bnorm_inference(
    const DATA_T* x, const PARAM_T* scale, const PARAM_T* bias, const float* mean, const float* variance_or_inv,
    DATA_T* y, float eps, Act act) {
    const Place place;
    const Index c = place.channel();
    const float gamma = scale[c], beta = bias[c], centre = mean[c], spread = variance_or_inv[c];
    Tile<OnlyX> tile(place, {x});
    tile.start();

    const float inv = INVERSE ? spread : math::rsqrt(spread + eps);
    write_y(place, tile, y, {centre, gamma * inv, beta}, act);
}
