// Fills panels with a block's threads, a chunk at a time. A chunk's place is the sum of its line's and its term's.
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

// A thread has the same chunk in every so many rows of the panel, and works out its lines' sites once.
template <class Operand, class Panel, u32 LINES> class Gather {
public:
    DEVICE Gather(const Operand& operand, const Job& job, u32 first_line) : operand(operand), job(job) {
        UNROLL for (u32 turn = 0; turn < TURNS; ++turn) {
            const u32 line = ALONG_TERMS ? turn * ROWS_AT_ONCE + own_row : turn * ROWS_AT_ONCE / STEP * STEP + own_element;
            lines[turn] = site_of_line<ALONG_TERMS>(operand, job, first_line, line);
        }
    }

    DEVICE void start(Panel panel, u32 step) {
        UNROLL for (u32 turn = 0; turn < TURNS; ++turn) {
            const InSlab term = job.term_at(step, ALONG_TERMS ? own_element : turn * ROWS_AT_ONCE % STEP + own_row);
            const Site line = lines[turn], site = site_of_term<ALONG_TERMS>(operand, job, term);
            const bool exists = term.exists & is_used & holds(operand, line.point + site.point);
            copies[turn].start(target(panel, turn), operand.elements, Offset(line.offset + site.offset), exists);
        }
    }

    DEVICE void finish(Panel panel) const {
        UNROLL for (u32 turn = 0; turn < TURNS; ++turn) copies[turn].finish(target(panel, turn));
    }

private:
    static constexpr bool ALONG_TERMS = Panel::ALONG_TERMS;
    static constexpr u32 ROWS_AT_ONCE = THREADS / ROW_CHUNKS, TURNS = Panel::rows_for(LINES) / ROWS_AT_ONCE;
    static_assert(STEP % ROWS_AT_ONCE == 0 && LINES % ROWS_AT_ONCE == 0);

    const Operand& operand;
    const Job& job;
    const u32 own_row = thread_index() / ROW_CHUNKS, own_element = thread_index() % ROW_CHUNKS * CHUNK;
    const bool is_used = ALONG_TERMS || LINES >= STEP || own_element < LINES;
    Site lines[TURNS];
    ChunkCopy<RAGGED> copies[TURNS];  // many blocks asking for parts of the same cache lines would queue at L2

    DEVICE char* target(Panel panel, u32 turn) const {
        return panel.at(own_row, own_element * sizeof(TYPE)) + turn * ROWS_AT_ONCE * ROW_BYTES;
    }
};
