// Between a tensor's patches and the workspace: each patch is multiplied by the matrix DOWN from the left, and by the
// transpose of ACROSS from the right. A filter is a tensor with one patch in each plane.
// A block has a strip of patches in a band of a few channels, and a thread one patch.
#include "mender.h"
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

    DEVICE Place(u32 block, u32 bands) : first_patch(block / bands * STRIP), first_channel(block % bands * CHANNELS) {}
    DEVICE u32 in(Strips strips) const { return strips.of(first_patch + patch, first_channel + channel); }
};

#if INTO_STRIPS

// The strips' padding gets zeros.
KERNEL(THREADS) conv_winograd_operand(const float* tensor, Patches patches, Strips strips, u32 bands) {
    const Place own(block_index(), bands);
    const Corner corner = patches.corner(own.first_patch + own.patch);
    const u32 channel = own.first_channel + own.channel;
    float patch[FROM_ROWS][FROM_COLUMNS];
    UNROLL for (u32 i = 0; i < FROM_ROWS; ++i)
        UNROLL for (u32 j = 0; j < FROM_COLUMNS; ++j)
            patch[i][j] = patches.holds(corner, channel, i, j) ? tensor[patches.of(corner, channel, i, j)] : 0;
    transform(patch, [&](u32 i, u32 j, float value) { strips.matrix(i * TO_COLUMNS + j)[own.in(strips)] = value; });
}

#else

constexpr u32 ELEMENTS = TO_ROWS * TO_COLUMNS;  // of a patch

// One filter of dw by the formula, in a wave. An infinity spoils a filter for each channel of the other operand, and
// taking the taps together reads their long operands only once.
DEVICE Sums<ELEMENTS> filter_gradient(const Mender& mender, u32 k, u32 c) {
    constexpr int RUN = 64;  // pixels of a row that a lane takes at a time
    const auto& [x, dy, g, stored] = read_late(mender);
    const Point runs = {1, g.y.size[1], (g.y.size[2] + RUN - 1) / RUN};
    Sums<ELEMENTS> total = {};
    NO_UNROLL for (u32 run = lane_index(); run < g.y.images * runs.volume(); run += WAVE) {
        u32 image = run;
        Point output = runs.take_from(image);
        const int end = smaller((output[2] + 1) * RUN, g.y.size[2]);
        Sums<ELEMENTS> sums = {};
        NO_UNROLL for (output[2] *= RUN; output[2] < end; ++output[2])
            UNROLL for (int tap = 0; tap < ELEMENTS; ++tap) {
                const Point input = output + Point{0, tap / TO_COLUMNS - g.pad[1], tap % TO_COLUMNS - g.pad[2]};
                const float factor = g.x.size.holds(input) ? x[g.x.of({image, c, input})] : TYPE{};
                sums.of[tap] = multiply_add(factor, dy[g.y.of({image, k, output})], sums.of[tap]);
            }
        total += sums;
    }
    return add_across_lanes<WAVE>(total);
}

// The patches are transposed in shared memory, so that the stores are coalesced. What is not finite is left to mending.
// dw has few blocks and long sums for that, so 2^share_bits blocks transform the same patches, and each writes some.
KERNEL_RESIDENT(THREADS, FROM_ROWS * FROM_COLUMNS > 25 || DIRECTION == WEIGHT_GRADIENT ? 4 : 6) conv_winograd_result(
    Result result, Patches patches, Strips strips, u32 bands, u32 share_bits, GRID_CONSTANT Mender mender) {
    __shared__ float finished[TO_ROWS][CHANNELS][STRIP * TO_COLUMNS + 4];
    __shared__ Corner corners[STRIP];
    if (DIRECTION != WEIGHT_GRADIENT) share_bits = 0;
    const Place own(block_index() >> share_bits, bands);
    const auto writes = [&](u32 patch) { return (block_index() + patch) % (1u << share_bits) == 0; };
    if (own.channel == 0) corners[own.patch] = patches.corner(own.first_patch + own.patch);

    const bool channels_last = patches.channel_stride == 1;
    const u32 in_band = channels_last ? thread_index() % CHANNELS : own.channel, channel = own.first_channel + in_band;
    const Affine affine = result.epilogue.of_channel(at_most(patches.channels - 1, channel));

    float sums[FROM_ROWS][FROM_COLUMNS], probe = 0;
    UNROLL for (u32 i = 0; i < FROM_ROWS; ++i)
        UNROLL for (u32 j = 0; j < FROM_COLUMNS; ++j) sums[i][j] = strips.matrix(i * FROM_COLUMNS + j)[own.in(strips)];
    transform(sums, [&](u32 i, u32 j, float value) {
        finished[i][own.channel][own.patch * TO_COLUMNS + j] = value, probe += value;
    });
    barrier();

    if (!BLENDS) result.alpha = 1, result.beta = 0;  // known here, they cost no branch for each element
    const u32 lane = channels_last ? thread_index() / CHANNELS : own.patch;
    UNROLL for (u32 iter = 0; iter < TO_COLUMNS; ++iter) {
        const u32 column = iter * STRIP + lane, j = column % TO_COLUMNS;
        const Corner corner = corners[column / TO_COLUMNS];
        UNROLL for (u32 i = 0; i < TO_ROWS; ++i) {
            const u32 offset = patches.of(corner, channel, i, j);
            const float sum = finished[i][in_band][column];
            if (patches.holds(corner, channel, i, j) & is_finite(sum) & writes(column / TO_COLUMNS))
                result.store(offset, result.epilogue.finish(sum, offset, affine));
        }
    }

    for_each_sharer(!is_finite(probe) & writes(own.patch), [&](u32 distance) {
        const u32 thread = thread_index() ^ distance, patch = thread % STRIP, in_band = thread / STRIP;
        const u32 channel = own.first_channel + in_band;
        const Corner corner = corners[patch];
        const auto needs = [&](u32 i, u32 j) {
            return patches.holds(corner, channel, i, j) && !is_finite(finished[i][in_band][patch * TO_COLUMNS + j]);
        };
        if constexpr (DIRECTION != WEIGHT_GRADIENT) {
            NO_UNROLL for (u32 n = 0; n < ELEMENTS; ++n)
                if (const u32 i = n / TO_COLUMNS, j = n % TO_COLUMNS; needs(i, j))
                    mender.write(result, patches.of(corner, channel, i, j));
        } else if (patches.holds(corner, channel, 0, 0)) {
            const Sums<ELEMENTS> taps = filter_gradient(mender, channel, own.first_patch + patch);
            UNROLL for (u32 n = 0; n < ELEMENTS; ++n)
                if (const u32 i = n / TO_COLUMNS, j = n % TO_COLUMNS; distance == 0 && needs(i, j))
                    result.write(patches.of(corner, channel, i, j), taps.of[n]);
        }
    });
}

#endif
