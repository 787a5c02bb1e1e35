// A strip is what one thread walks down: COLUMNS columns of y and those of x above them, in CHANNELS channels.
// The filter slides over the tensor called `in`: x, or dy in the data gradient. The other one is called `out`.
#pragma once

#include "../arithmetic.h"
#include "../grid.h"

#define EACH(index, count) UNROLL for (int index = 0; index < (count); ++index)

template <class T> DEVICE T least(T a, T b) { return a < b ? a : b; }
DEVICE int clamped(int value, int low, int high) { return value < low ? low : least(value, high); }
constexpr int floor_div(int a, int b) { return (a - (a < 0 ? b - 1 : 0)) / b; }
constexpr int ceil_div(int a, int b) { return floor_div(a + b - 1, b); }

constexpr bool BACKWARD = DIRECTION == DATA_GRADIENT;
constexpr int TAPS = TAP_ROWS * TAP_COLUMNS, CHANNELS = CHANNELS_LAST ? IN_PACK : 1;

// A step down a strip covers one row of y and ROW_STRIDE of x. The filter spans STAGES steps.
constexpr int STAGES = ceil_div(TAP_ROWS, ROW_STRIDE);
constexpr int IN_ROWS = BACKWARD ? 1 : ROW_STRIDE, IN_COLUMNS = COLUMNS * (BACKWARD ? 1 : COLUMN_STRIDE);
constexpr int OUT_ROWS = BACKWARD ? ROW_STRIDE : 1, OUT_COLUMNS = COLUMNS * (BACKWARD ? COLUMN_STRIDE : 1);

// What the filter reaches of `in`: rows from a single step, and columns, counted from the strip's own first.
constexpr int REACHED_ROWS = BACKWARD ? STAGES : TAP_ROWS;
constexpr int LEFTMOST = BACKWARD ? ceil_div(COLUMN_PAD - (TAP_COLUMNS - 1), COLUMN_STRIDE) : -COLUMN_PAD;
constexpr int RIGHTMOST = BACKWARD ? (OUT_COLUMNS - 1 + COLUMN_PAD) / COLUMN_STRIDE
                                   : (COLUMNS - 1) * COLUMN_STRIDE + TAP_COLUMNS - 1 - COLUMN_PAD;

struct Plane {
    int height, width;
    int top;  // the row at which step 0 begins

    DEVICE u32 area() const { return height * width; }
};

struct Shape {
    Plane in, out;
    u32 images, channels;
    u32 steps;              // of a strip
    Divisor strips, bands;  // side by side in a plane, and one below the other
};

// The part of `count` rows from `first` on that lies within a plane.
struct RowRange {
    int first, begin, end;

    DEVICE RowRange(Plane plane, int first, int count)
        : first(first), begin(clamped(first, 0, plane.height)), end(clamped(first + count, begin, plane.height)) {}
};

DEVICE RowRange in_rows(const Shape& shape, int first_step, int steps) {
    // Rows of x that no output uses may hold infinities, so they must not meet the zeros below dy.
    if constexpr (DIRECTION == WEIGHT_GRADIENT) steps = least(steps, shape.out.height - first_step);
    return {shape.in, shape.in.top + first_step * IN_ROWS, (steps - 1) * IN_ROWS + REACHED_ROWS};
}
DEVICE RowRange out_rows(const Shape& shape, int first_step, int steps) {
    return {shape.out, shape.out.top + first_step * OUT_ROWS, steps * OUT_ROWS};
}
