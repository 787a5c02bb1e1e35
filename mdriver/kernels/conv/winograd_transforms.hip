// Between a tensor's patches and the workspace: each patch is multiplied by the matrix DOWN from the left, and by the
// transpose of ACROSS from the right. A filter is a tensor with one patch in each plane.
// A block has a strip of patches in a band of a few channels, and a thread one patch.
#include "arithmetic.h"
#include "winograd_strips.h"

constexpr u32 CHANNELS = THREADS / STRIP;

// Where a patch begins, which may be in the padding.
struct Corner {
    u32 offset;
    int row, column;
};

struct Patches {
    u32 images, channels, height, width;
    u32 image_stride, channel_stride, row_stride, column_stride;
    u32 down, across, row_step, column_step;  // how many there are in a plane, and how far apart
    int row_pad, column_pad;

    // Those beyond the last image lie below their plane.
    DEVICE Corner corner(u32 patch) const {
        const u32 image = patch / across / down;
        const int row = patch / across % down * row_step - row_pad, column = patch % across * column_step - column_pad;
        const u32 offset = image * image_stride + row * row_stride + column * column_stride;
        return {offset, image < images ? row : int(height), column};
    }
    DEVICE bool holds(Corner corner, u32 channel, u32 i, u32 j) const {
        return (channel < channels) & (corner.row + i < height) & (corner.column + j < width);
    }
    DEVICE u32 of(Corner corner, u32 channel, u32 i, u32 j) const {
        return corner.offset + channel * channel_stride + i * row_stride + j * column_stride;
    }
};

// The coefficients are known when compiling, so zeros cost nothing.
template <u32 N, class Value> DEVICE float dot(const float (&coefficients)[N], Value value) {
    float sum = -0.0f;
    UNROLL for (u32 n = 0; n < N; ++n)
        if (coefficients[n] != 0) sum = math::fma(coefficients[n], value(n), sum);
    return sum;
}

template <class Write> DEVICE void transform(const float (&from)[FROM_ROWS][FROM_COLUMNS], Write write) {
    constexpr float down[TO_ROWS][FROM_ROWS] = DOWN, across[TO_COLUMNS][FROM_COLUMNS] = ACROSS;
    UNROLL for (u32 i = 0; i < TO_ROWS; ++i) {
        float row[FROM_COLUMNS];
        UNROLL for (u32 j = 0; j < FROM_COLUMNS; ++j) row[j] = dot(down[i], [&](u32 n) { return from[n][j]; });
        UNROLL for (u32 j = 0; j < TO_COLUMNS; ++j) write(i, j, dot(across[j], [&](u32 n) { return row[n]; }));
    }
}

// A block's first patch and channel, and this thread's own among them.
struct Place {
    u32 first_patch, first_channel;
    u32 patch = thread_index() % STRIP, channel = thread_index() / STRIP;

    DEVICE Place(u32 bands)
        : first_patch(block_index() / bands * STRIP), first_channel(block_index() % bands * CHANNELS) {}
    DEVICE u32 in(Strips strips) const { return strips.of(first_patch + patch, first_channel + channel); }
};

#if INTO_STRIPS

// The strips' padding gets zeros.
KERNEL(THREADS) conv_winograd_operand(const float* tensor, Patches patches, Strips strips, u32 bands) {
    const Place own(bands);
    const Corner corner = patches.corner(own.first_patch + own.patch);
    const u32 channel = own.first_channel + own.channel;
    float patch[FROM_ROWS][FROM_COLUMNS];
    UNROLL for (u32 i = 0; i < FROM_ROWS; ++i)
        UNROLL for (u32 j = 0; j < FROM_COLUMNS; ++j)
            patch[i][j] = patches.holds(corner, channel, i, j) ? tensor[patches.of(corner, channel, i, j)] : 0;
    transform(patch, [&](u32 i, u32 j, float value) { strips.matrix(i * TO_COLUMNS + j)[own.in(strips)] = value; });
}

#else

// The patches are transposed in shared memory, so that the stores are coalesced.
KERNEL(THREADS) conv_winograd_result(Result result, Patches patches, Strips strips, u32 bands) {
    __shared__ float finished[TO_ROWS][CHANNELS][STRIP * TO_COLUMNS + 4];
    __shared__ Corner corners[STRIP];
    const Place own(bands);
    if (own.channel == 0) corners[own.patch] = patches.corner(own.first_patch + own.patch);

    const bool channels_last = patches.channel_stride == 1;
    const u32 in_band = channels_last ? thread_index() % CHANNELS : own.channel, channel = own.first_channel + in_band;
    const Affine affine = result.epilogue.of_channel(at_most(patches.channels - 1, channel));

    float sums[FROM_ROWS][FROM_COLUMNS];
    UNROLL for (u32 i = 0; i < FROM_ROWS; ++i)
        UNROLL for (u32 j = 0; j < FROM_COLUMNS; ++j) sums[i][j] = strips.matrix(i * FROM_COLUMNS + j)[own.in(strips)];
    transform(sums, [&](u32 i, u32 j, float value) { finished[i][own.channel][own.patch * TO_COLUMNS + j] = value; });
    barrier();

    const u32 lane = channels_last ? thread_index() / CHANNELS : own.patch;
    UNROLL for (u32 iter = 0; iter < TO_COLUMNS; ++iter) {
        const u32 column = iter * STRIP + lane, j = column % TO_COLUMNS;
        const Corner corner = corners[column / TO_COLUMNS];
        UNROLL for (u32 i = 0; i < TO_ROWS; ++i)
            if (const u32 offset = patches.of(corner, channel, i, j); patches.holds(corner, channel, i, j))
                result.store(offset, result.epilogue.finish(finished[i][in_band][column], offset, affine));
    }
}

#endif
