// Backward, where the halves are not aligned, and a wave's stores to them would be narrow and ragged.
// dy is [rows][HALF]. A block takes ROWS whole rows, or else one of the CHUNKS of a row, of so many COLUMNS.
#include "activation.h"
#include "stage.h"

constexpr bool WHOLE_ROWS = CHUNKS == 1;  // then a and b are one range
constexpr u32 TILE = ROWS * COLUMNS;
using First = Stage<WHOLE_ROWS ? 2 * TILE : TILE>;
using Second = Stage<WHOLE_ROWS ? 1 : TILE>;

KERNEL(THREADS) glu_backward_staged(const T* x, const T* dy, T* dx, u64 rows) {
    __shared__ First::Shared of_first;
    __shared__ Second::Shared of_second;
    __shared__ Stage<TILE>::Shared of_dy;
    const u64 row = u64(block_index() / CHUNKS) * ROWS, column = u64(block_index() % CHUNKS) * COLUMNS;
    const u64 left = WHOLE_ROWS ? (rows - row) * HALF : HALF - column;
    const u32 count = left < TILE ? left : TILE;

    const First first(of_first, x, 2 * row * HALF + column, WHOLE_ROWS ? 2 * count : count);
    const Second second(of_second, x, (2 * row + 1) * HALF + column, WHOLE_ROWS ? 0 : count);
    const Stage<TILE> dys(of_dy, dy, row * HALF + column, count);
    first.receive(), second.receive(), dys.receive();
    barrier();
    _Pragma("unroll 4") for (u32 i = thread_index(); i < count; i += THREADS) {
        const u32 at = WHOLE_ROWS ? i + i / COLUMNS * COLUMNS : i;
        T &a = first[at], &b = WHOLE_ROWS ? first[at + COLUMNS] : second[i];
        const float da = dys[i] * math::logistic(b), db = dys[i] * (a * math::logistic_slope(b));
        a = rounded<T>(da), b = rounded<T>(db);
    }
    barrier();
    first.store(dx), second.store(dx);
}
