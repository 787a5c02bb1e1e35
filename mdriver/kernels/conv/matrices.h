// A convolution's direction as a matrix product, result[row][column] = sum of a[row][term] * b[column][term], whose
// matrices are never stored. Each index stands for a part of an element's offset, and the parts add up.
//
//                     a     b     row     column          term
//   forward           x     w     pixel   channel of y    tap
//   data gradient     dy    w     pixel   channel of x    tap
//   weight gradient   x     dy    tap     channel of y    pixel
//
// A pixel spans the images too, and a tap the channels of `a` in a group.
#pragma once

#include "arithmetic.h"

// The values of BORDER: how a pixel and a tap tell whether their element of `a` lies outside it, and so is zero.
#define NEVER 0      // it does not
#define BY_BITS 1    // a tap has a bit for its place along each axis, and a pixel those of the places that lie outside
#define BY_POINTS 2  // their points add up to the element's; for filters with more places than a word has bits

using Border = Choose<BORDER == BY_POINTS, Point, u32>;

// What a row, a column or a term adds to the offsets in the two tensors that it indexes, in the order a, b, result.
struct alignas(16) Index {
    Offset offset;
    Border border;
    Offset other;
};

// Evenly spaced points.
struct Lattice {
    Point first, step;

    DEVICE Point operator()(Point index) const {
        EACH_AXIS(axis) index[axis] = u32(first[axis]) + u32(index[axis]) * u32(step[axis]);
        return index;
    }
};

// One group's product. A strided data gradient has one for each phase: the pixels of dx that are alike modulo the
// stride, which the same taps reach. So it multiplies by no zeros between the elements of dy.
class Matrices {
public:
    DEVICE Matrices(const Geometry& g, u32 group, Point phase, bool channels_first)
        : g(g), group(group), channels_first(channels_first) {
        if constexpr (BACKWARD) EACH_AXIS(axis) select_phase(axis, phase[axis]);
    }

    DEVICE const Layout& a() const { return BACKWARD ? g.y : g.x; }
    DEVICE Offset rows() const { return WEIGHTS ? taps() : pixels(); }
    DEVICE Offset terms() const { return WEIGHTS ? pixels() : taps(); }
    DEVICE u32 columns() const { return BACKWARD ? g.inputs : g.outputs; }

    DEVICE Index row(Offset index) const { return WEIGHTS ? tap(index) : pixel(index); }
    DEVICE Index term(Offset index) const { return WEIGHTS ? pixel(index) : tap(index); }
    DEVICE Index column(u32 index) const {
        const Offset in_image = image().of_channel(group * columns() + index);
        const Offset in_w = BACKWARD ? g.w.of_channel(index) : g.w.of_image(group * g.outputs + index);
        return WEIGHTS ? Index{in_image, {}, in_w} : Index{in_w, {}, in_image};
    }

    DEVICE bool inside(u32 row, u32 term) const { return BORDER == NEVER || !(row & term); }
    DEVICE bool inside(Point row, Point term) const { return a().size.holds(row + term); }

private:
    static constexpr bool BACKWARD = DIRECTION == DATA_GRADIENT, WEIGHTS = DIRECTION == WEIGHT_GRADIENT;
    const Geometry g;
    const u32 group;
    const bool channels_first;  // whether successive taps differ in their channel, or else in their point
    Point pixel_count = g.y.size, tap_count = g.w.size;
    Lattice pixel_in_image = {{}, {1, 1, 1}}, pixel_in_a = {{-g.pad[0], -g.pad[1], -g.pad[2]}, g.stride};
    Lattice tap_in_w = {{}, {1, 1, 1}}, tap_in_a = {{}, g.dilation};

    DEVICE const Layout& image() const { return BACKWARD ? g.x : g.y; }
    DEVICE u32 channels() const { return BACKWARD ? g.outputs : g.inputs; }
    DEVICE Offset pixels() const { return g.x.images * pixel_count.volume(); }
    DEVICE Offset taps() const { return channels() * tap_count.volume(); }

    DEVICE void select_phase(u32 axis, int phase) {
        const int stride = g.stride[axis], dilation = g.dilation[axis], filter = g.w.size[axis];
        const int tap_step = g.tap_step[axis], start = phase + g.pad[axis];
        int first = 0;
        while (first < filter && (start - first * dilation) % stride) ++first;
        pixel_count[axis] = (g.x.size[axis] - phase - 1) / stride + 1;
        tap_count[axis] = first < filter ? (filter - first - 1) / tap_step + 1 : 0;
        pixel_in_image.first[axis] = phase, pixel_in_image.step[axis] = stride;
        pixel_in_a.first[axis] = first < filter ? (start - first * dilation) / stride : 0, pixel_in_a.step[axis] = 1;
        tap_in_w.first[axis] = first, tap_in_w.step[axis] = tap_step;
        tap_in_a.step[axis] = -(dilation / (stride / tap_step));
    }

    DEVICE Index pixel(Offset index) const {
        const Point point = pixel_count.take_from(index), in_a = pixel_in_a(point);
        const Offset in_image = image().of({u32(index), 0, pixel_in_image(point)});
        return {a().of({u32(index), 0, in_a}), border(in_a, places_outside(in_a)), in_image};
    }

    DEVICE Index tap(Offset index) const {
        const u32 fastest = channels_first ? channels() : 1;
        Offset rest = index / fastest;
        const Point point = tap_count.take_from(rest), in_a = tap_in_a(point), in_w = tap_in_w(point);
        const u32 channel = index % fastest + rest, in_tensor = group * channels() + channel;
        const Cell cell_of_w = BACKWARD ? Cell{in_tensor, 0, in_w} : Cell{0, channel, in_w};
        return {a().of({0, in_tensor, in_a}), border(in_a, places_of(point)), g.w.of(cell_of_w)};
    }

    template <class Chosen = Border> static DEVICE Chosen border(Point point, u32 places) {
        if constexpr (SAME<Chosen, Point>) return point;
        else return places;
    }

    DEVICE u32 places_of(Point tap) const {
        u32 bits = 0;
        if (BORDER == BY_BITS) EACH_AXIS(axis) bits = bits << tap_count[axis] | 1u << (tap_count[axis] - 1 - tap[axis]);
        return bits;
    }

    DEVICE u32 places_outside(Point pixel) const {
        u32 bits = 0;
        if (BORDER == BY_BITS) EACH_AXIS(axis) {
            u32 at = u32(pixel[axis]) + u32(tap_in_a.first[axis]);
            NO_UNROLL for (int place = 0; place < tap_count[axis]; ++place, at += tap_in_a.step[axis])
                bits = bits << 1 | (at >= u32(a().size[axis]));
        }
        return bits;
    }
};
