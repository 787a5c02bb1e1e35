// Where a convolution's elements lie. Shapes arrive as arguments, so one code object serves them all.
// Every problem is an ordinary 3-D one here: a 2-D one has a depth of 1, and a transposed one is turned around.
#pragma once

#include "vector.h"

// Unsigned, so that offsets of places in the padding may wrap around. Those are never read.
using Offset = Choose<WIDE, u64, u32>;

// The values of DIRECTION.
#define FORWARD 1
#define DATA_GRADIENT 2
#define WEIGHT_GRADIENT 3

#define EACH_AXIS(axis) UNROLL for (u32 axis = 0; axis < 3; ++axis)

DEVICE u32 take_digit(Offset& index, u32 base) {
    const u32 digit = index % base;
    index /= base;
    return digit;
}

DEVICE Offset smaller(Offset a, Offset b) { return a < b ? a : b; }

// Depth, height and width.
struct Point {
    int along[3];

    DEVICE int& operator[](u32 axis) { return along[axis]; }
    DEVICE int operator[](u32 axis) const { return along[axis]; }
    DEVICE Point operator+(Point other) const {
        EACH_AXIS(axis) other[axis] = u32(other[axis]) + u32(along[axis]);
        return other;
    }
    DEVICE Offset volume() const { return Offset(along[0]) * along[1] * along[2]; }

    // Taken as lengths: whether that point lies within them.
    DEVICE bool holds(Point point) const {
        return (u32(point[0]) < u32(along[0])) & (u32(point[1]) < u32(along[1])) & (u32(point[2]) < u32(along[2]));
    }

    // Taken as lengths: removes the lowest three digits from `index`, and returns them.
    DEVICE Point take_from(Offset& index) const {
        Point point;
        EACH_AXIS(axis) {
            point[2 - axis] = index % u32(along[2 - axis]);
            index /= u32(along[2 - axis]);
        }
        return point;
    }
};

// An element's logical index. In w, `image` is the channel of y, and `channel` that of x within its group.
struct Cell {
    u32 image, channel;
    Point point;
};

// A dense tensor in any layout.
struct Layout {
    u64 count, image_stride, vector_stride, strides[3];
    u32 images, channels, vector_bits;  // 2^vector_bits adjacent channels are adjacent in memory
    Point size;

    DEVICE Offset of_image(u32 image) const { return image * Offset(image_stride); }
    DEVICE Offset of_channel(u32 channel) const {
        return (channel >> vector_bits) * Offset(vector_stride) + (channel & lane_mask());
    }
    DEVICE Offset of_point(Point point) const {
        Offset offset = 0;
        EACH_AXIS(axis) offset += Offset(point[axis]) * Offset(strides[axis]);
        return offset;
    }
    DEVICE Offset of(Cell cell) const { return of_image(cell.image) + of_channel(cell.channel) + of_point(cell.point); }

    DEVICE u32 channel_at(Offset offset) const {
        return offset / Offset(vector_stride) % (channels >> vector_bits) << vector_bits | (offset & lane_mask());
    }
    DEVICE Cell cell_at(Offset offset) const {
        Cell cell = {u32(offset / Offset(image_stride) % images), channel_at(offset)};
        EACH_AXIS(axis) cell.point[axis] = offset / Offset(strides[axis]) % u32(size[axis]);
        return cell;
    }

    DEVICE u32 lane_mask() const { return (1u << vector_bits) - 1; }

    template <bool NEEDED = WIDE> DEVICE void free_scalar_registers() {
        if constexpr (NEEDED) EACH_AXIS(axis) strides[axis] = per_lane(strides[axis]);
    }
};

struct Geometry {
    Layout x, w, y;
    Point pad, stride, dilation;
    Point tap_step;       // taps this far apart reach one and the same element of x
    u32 inputs, outputs;  // channels of x and of y in a group

    // Moves 64-bit strides into vector registers, as AMD has too few scalar ones for them.
    DEVICE void free_scalar_registers() {
        x.free_scalar_registers(), w.free_scalar_registers(), y.free_scalar_registers();
    }

    // Where tap f of output o reads x.
    DEVICE int input_along(u32 axis, int o, int f) const { return o * stride[axis] - pad[axis] + f * dilation[axis]; }

    // The output whose tap f reads x at i, or -1.
    DEVICE int output_along(u32 axis, int i, int f) const {
        const int distance = i + pad[axis] - f * dilation[axis];
        if (stride[axis] == 1) return distance;
        return distance >= 0 && u32(distance) % u32(stride[axis]) == 0 ? int(u32(distance) / u32(stride[axis])) : -1;
    }

    DEVICE Point input_of(Point o, Point f) const {
        return {input_along(0, o[0], f[0]), input_along(1, o[1], f[1]), input_along(2, o[2], f[2])};
    }
    DEVICE Point output_of(Point i, Point f) const {
        return {output_along(0, i[0], f[0]), output_along(1, i[1], f[1]), output_along(2, i[2], f[2])};
    }
};

template <class Visit> DEVICE void for_each_point(Point size, Visit visit) {
    NO_UNROLL for (int d = 0; d < size[0]; ++d)
        NO_UNROLL for (int h = 0; h < size[1]; ++h)
            NO_UNROLL for (int w = 0; w < size[2]; ++w) visit(Point{d, h, w});
}

// Shares the numbers below `count` among all threads, or among all runs of SHARERS threads.
template <u32 SHARERS = 1, class Visit> DEVICE void for_each_index(u64 count, u32 blocks, Visit visit) {
    constexpr u32 PER_BLOCK = THREADS / SHARERS;
    const Offset first = block_index() * PER_BLOCK + thread_index() / SHARERS;
    for (Offset index = first; index < Offset(count); index += blocks * PER_BLOCK) visit(index);
}
