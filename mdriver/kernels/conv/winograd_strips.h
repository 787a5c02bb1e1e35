// How the transformed tensors lie in the workspace. For each point of the transform there is a matrix of patches by
// channels, in strips of STRIP patches: [point][strip][channel][patch in the strip]. So a wave of a transform has a
// patch in each lane, and the product finds its panels in long runs whichever of the two indices it sums over.
#pragma once

#include "portable.h"

constexpr u32 STRIP = 32;

// Both lengths are padded, so that the product needs no bounds.
struct Strips {
    float* values;
    u32 patches, channels;

    DEVICE float* matrix(u32 point) const { return values + point * (patches * channels); }
    DEVICE u32 of(u32 patch, u32 channel) const { return (patch / STRIP * channels + channel) * STRIP + patch % STRIP; }
};
