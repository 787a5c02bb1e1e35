// Where an operand's chunks come from. A chunk's place is the sum of its line's and its term's.
#pragma once

#include "product.h"

struct Site {
    Offset offset;
    Point point;  // in a window
};

DEVICE Site site_of(const Window& window, Point point, Offset offset) {
    EACH_REAL_AXIS(axis) offset += point[axis] * Offset(window.strides[axis]);
    return {offset, point};
}
DEVICE Site site_of_pixel(const Window& window, const Job& job, u32 pixel) {
    const Point point = window.point_of(job.product.pixels.take_from(pixel));
    return site_of(window, point, pixel * Offset(window.image_stride));
}
DEVICE Site site_of_channel(const Window& window, const Job& job, InSlab channel) {
    return site_of(window, channel.shift, job.group * window.group_stride + channel.index);
}

// Lines count from the tile's first. Those beyond the operand repeat its last, and their sums are never written.
template <bool ALONG_TERMS> DEVICE Site site_of_line(const Matrix& matrix, const Job& job, u32 first, u32 line) {
    line = at_most(matrix.lines - (ALONG_TERMS ? 1 : CHUNK), first + line);
    return {job.group * Offset(matrix.group_stride) + line * (ALONG_TERMS ? Offset(matrix.pitch) : 1)};
}
template <bool ALONG_TERMS> DEVICE Site site_of_line(const Window& window, const Job& job, u32 first, u32 line) {
    if constexpr (ALONG_TERMS) return site_of_pixel(window, job, at_most(window.lines - 1, first + line));
    else return site_of_channel(window, job, job.column_at(line));
}

template <bool ALONG_TERMS> DEVICE Site site_of_term(const Matrix& matrix, const Job&, InSlab term) {
    return {term.tap * Offset(matrix.slab_stride) + term.index * (ALONG_TERMS ? 1 : Offset(matrix.pitch))};
}
template <bool ALONG_TERMS> DEVICE Site site_of_term(const Window& window, const Job& job, InSlab term) {
    return ALONG_TERMS ? site_of_channel(window, job, term) : site_of_pixel(window, job, term.index);
}

DEVICE bool holds(const Matrix&, Point) { return true; }
DEVICE bool holds(const Window& window, Point point) { return within(window.size, point); }

// A job's part of an operand, as tiles/gather.h asks for it.
template <class Operand, bool ALONG_TERMS> struct Source {
    const Operand& operand;
    const Job& job;
    u32 first_line;

    DEVICE const TYPE* elements() const { return operand.elements; }
    DEVICE Site line_at(u32 line) const { return site_of_line<ALONG_TERMS>(operand, job, first_line, line); }

    DEVICE Target chunk_at(Site line, u32 step, u32 index) const {
        const InSlab term = job.term_at(step, index);
        const Site site = site_of_term<ALONG_TERMS>(operand, job, term);
        return {line.offset + site.offset, bool(term.exists & holds(operand, line.point + site.point))};
    }
};
