// The data gradient of a layer with few channels in x, which would leave a matrix product too few columns.
//
// Counted from the start of the padding, the pixels of dx fall into cells of ROW_STRIDE by COLUMN_STRIDE. Along each
// axis, tap f takes dy[cell - f / stride] to the cell's pixel f % stride. A thread holds all channels of CELLS cells,
// one below the other, so that each element of dy that it reads serves many taps.
#include "arithmetic.h"

constexpr u32 REACH_DOWN = (TAP_ROWS - 1) / ROW_STRIDE, REACH_ACROSS = (TAP_COLUMNS - 1) / COLUMN_STRIDE;  // in cells
constexpr u32 WEIGHTS = TAP_COLUMNS * TAP_ROWS * CHANNELS;  // for each channel of dy
constexpr u32 PITCH = (WEIGHTS + 3) / 4 * 4, CHUNK = 4096 / PITCH;  // channels of dy whose weights are at hand

// Forces the sum to be computed here. AMD's compiler would put that off, and keep all the weights in registers
// meanwhile.
DEVICE void settle(Sum& sum) { sum = bit_cast<Sum>(per_lane(bit_cast<u32>(sum))); }

KERNEL_RESIDENT(THREADS, 2)
conv_few_channels(const TYPE* dy, const TYPE* w, Result result, Geometry g, Point strips) {
    __shared__ struct alignas(16) { Sum of[PITCH]; } weights[CHUNK];
    Offset index = Offset(block_index()) * THREADS + thread_index();
    const Point strip = strips.take_from(index);
    const u32 image = index;
    const int first_row = g.pad[1] / ROW_STRIDE + strip[1] * CELLS, column = g.pad[2] / COLUMN_STRIDE + strip[2];

    Sum sums[CELLS][ROW_STRIDE][COLUMN_STRIDE][CHANNELS] = {};
    NO_UNROLL for (u32 k = 0; k < g.outputs; ++k) {
        if (k % CHUNK == 0) {
            barrier();
            NO_UNROLL for (u32 i = thread_index(); i < CHUNK * WEIGHTS && k + i / WEIGHTS < g.outputs; i += THREADS) {
                const int tap = i % WEIGHTS / CHANNELS;
                const Cell cell = {k + i / WEIGHTS, i % CHANNELS, {0, tap % TAP_ROWS, tap / TAP_ROWS}};
                weights[i / WEIGHTS].of[i % WEIGHTS] = operand<B_AS>(w[g.w.of(cell)]);
            }
            barrier();
        }
        const Offset of_plane = g.y.of({image, k, {}});
        UNROLL for (int left = 0; left <= REACH_ACROSS; ++left) {
            const int top = per_lane(first_row - REACH_DOWN);
            Sum reached[REACH_DOWN + CELLS];
            UNROLL for (int i = 0; i < REACH_DOWN + CELLS; ++i) {
                const Point point = {0, top + i, column - left};
                const bool exists = (image < g.y.images) & g.y.size.holds(point);
                reached[i] = operand<A_AS>(exists ? dy[of_plane + g.y.of_point(point)] : TYPE{});
            }
            UNROLL for (u32 j = 0; j < COLUMN_STRIDE && left * COLUMN_STRIDE + j < TAP_COLUMNS; ++j)
                UNROLL for (u32 f = 0; f < TAP_ROWS; ++f)
                    UNROLL for (u32 c = 0; c < CHANNELS; ++c) {
                        const u32 tap = (left * COLUMN_STRIDE + j) * TAP_ROWS + f;
                        const Sum weight = weights[k % CHUNK].of[tap * CHANNELS + c];
                        UNROLL for (u32 cell = 0; cell < CELLS; ++cell) {
                            Sum& sum = sums[cell][f % ROW_STRIDE][j][c];
                            sum = multiply_add(reached[REACH_DOWN + cell - f / ROW_STRIDE], weight, sum);
                            if (f + ROW_STRIDE >= TAP_ROWS) settle(sum);
                        }
                    }
        }
    }

    if (image >= g.x.images) return;
    if (!BLENDS) result.alpha = 1, result.beta = 0;  // known here, they cost no branch for each element
    UNROLL for (int i = 0; i < CELLS * ROW_STRIDE; ++i)
        UNROLL for (int j = 0; j < COLUMN_STRIDE; ++j) {
            const Point point = {0, first_row * ROW_STRIDE + i - g.pad[1], column * COLUMN_STRIDE + j - g.pad[2]};
            if (!g.x.size.holds(point)) continue;
            UNROLL for (u32 c = 0; c < CHANNELS; ++c)
                result.write(g.x.of({image, c, point}), sums[i / ROW_STRIDE][i % ROW_STRIDE][j][c]);
        }
}
