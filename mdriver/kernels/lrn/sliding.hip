// A thread slides down a strip with the windows' sums in its registers, and gets those of other columns from the lanes
// beside it. Across channels a line is a whole plane, and a window is one column wide.
//
//   SMALL_K   whether k^-beta may be infinite
#include "formula.h"
#include "slide.h"

#if !BACKWARD
KERNEL_RESIDENT(THREADS, RESIDENT) lrn_sliding(const TYPE* x, TYPE* y, Formula formula, u64 segments) {
    const Strip strip(segments);
    SlidingSum<UP + 1 + DOWN> down_squares;
    Delay<Stored, DOWN> to_middle;
    slide(strip, segments, {x}, y, [&](const Step& step) {
        const auto newest = [&](u32 c) { return step.x[c]; };
        const Line in_columns = down_squares(newest, newest);
        const Stored middle = to_middle(step.x);
        if (!step.needs_result) return Line{};
        const Line squares = strip.across<LEFT, RIGHT>(in_columns);
        return line_of([&](u32 c) { return formula.normalised(middle[c], formula.s(squares.of[c])); });
    });
}
#else
KERNEL_RESIDENT(THREADS, RESIDENT) lrn_sliding(const TYPE* x, const TYPE* dy, TYPE* dx, Formula formula, u64 segments) {
    const Strip strip(segments);
    SlidingSum<UP + 1 + DOWN> down_squares, down_terms;
    Delay<Stored, DOWN> to_middle;
    Delay<Stored, UP> x_to_result;
    Delay<Line, UP> dy_to_result;
    slide(strip, segments, {x, dy}, dx, [&](const Step& step) {
        const auto newest = [&](u32 c) { return step.x[c]; };
        const Line in_columns = down_squares(newest, newest);
        const Stored middle = to_middle(step.x);
        if (!step.needs_middle) return Line{};

        const Line squares = strip.across<LEFT, RIGHT>(in_columns);
        // Outside the slab x and dy are 0, which makes the term 0 only if its other factors are finite.
        const auto s = [&](u32 c) {
            return SMALL_K && !(step.middle_exists && strip.has(c)) ? 1 : formula.s(squares.of[c]);
        };
        const Line normalised_dy = line_of([&](u32 c) { return formula.normalised(step.middle_dy[c], s(c)); });
        const Line terms_in_columns = down_terms([&](u32 c) { return normalised_dy.of[c]; },
                                                 [&](u32 c) { return formula.weight(middle[c], s(c)); });
        const Stored own_x = x_to_result(middle);
        const Line own_dy = dy_to_result(normalised_dy);
        if (!step.needs_result) return Line{};

        const Line terms = strip.across<RIGHT, LEFT>(terms_in_columns);
        return line_of([&](u32 c) { return formula.dx(own_x[c], own_dy.of[c], terms.of[c]); });
    });
}
#endif
