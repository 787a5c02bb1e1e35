// All three directions as one tiled matrix product; matrices.h says of what. A block computes TILE_ROWS by TILE_COLUMNS
// sums over one part of the terms, STEP terms at a time, and a thread holds OWN_ROWS by OWN_COLUMNS of them.
//
// Indices are turned into offsets once, into tables in shared memory, so the main loop has no division. Global memory
// is read and written through shared memory, with a wave's lanes along whichever index is adjacent there.
#include "arithmetic.h"
#include "matrices.h"

struct Schedule {
    u64 part_terms;
    u32 row_tiles, column_tiles, groups;
    Point phases;
    u32 channels_first, a_along_terms, b_along_terms, result_along_rows;
};

constexpr u32 QUAD = 4;  // sums in one access to shared memory
constexpr u32 THREADS_DOWN = TILE_ROWS / OWN_ROWS, THREADS_ACROSS = TILE_COLUMNS / OWN_COLUMNS;
static_assert(THREADS_DOWN * THREADS_ACROSS == THREADS && TILE_ROWS <= THREADS && TILE_COLUMNS <= THREADS);

struct alignas(16) Quad {
    Sum of[QUAD];
};

// STEP terms of LINES rows or columns. The extra quad spreads a line's terms over the banks.
template <u32 LINES> struct Panel {
    Quad quads[STEP][LINES / QUAD + 1];
};

// Each thread has a quad of rows and a quad of columns in each quadrant of the tile.
constexpr u32 QUADRANT_ROWS = THREADS_DOWN * QUAD, QUADRANT_COLUMNS = THREADS_ACROSS * QUAD;

struct Shared {
    Site row_in_a[TILE_ROWS], term_in_a[THREADS];
    Offset row_in_result[TILE_ROWS], term_in_b[THREADS];
    Column columns[TILE_COLUMNS];
    union {
        struct { Panel<TILE_ROWS> a; Panel<TILE_COLUMNS> b; } panels;
        Sum quadrant[QUADRANT_ROWS][QUADRANT_COLUMNS + 1];
    };
};

// Deals the cells of a table to the threads, with successive threads along its first index or else its second.
template <u32 FIRST, u32 SECOND, class Visit> DEVICE void deal(bool along_first, Visit visit) {
    static_assert(FIRST * SECOND % THREADS == 0 && THREADS % FIRST == 0 && THREADS % SECOND == 0);
    const u32 thread = thread_index();
    if (along_first) {
        UNROLL for (u32 turn = 0; turn < FIRST * SECOND / THREADS; ++turn)
            visit(turn, thread % FIRST, thread / FIRST + turn * (THREADS / FIRST));
    } else {
        UNROLL for (u32 turn = 0; turn < FIRST * SECOND / THREADS; ++turn)
            visit(turn, thread / SECOND + turn * (THREADS / SECOND), thread % SECOND);
    }
}

// A thread's share of the next panel, on its way from global memory while the last one is being multiplied.
template <class As, u32 LINES> struct InFlight {
    bool along_terms;
    TYPE elements[STEP * LINES / THREADS];

    template <class Element> DEVICE void fetch(Element element) {
        deal<STEP, LINES>(along_terms, [&](u32 turn, u32 term, u32 line) { elements[turn] = element(line, term); });
    }
    DEVICE void deliver(Panel<LINES>& panel) const {
        deal<STEP, LINES>(along_terms, [&](u32 turn, u32 term, u32 line) {
            panel.quads[term][line / QUAD].of[line % QUAD] = operand<As>(elements[turn]);
        });
    }
};

struct OwnSums {
    const u32 down = thread_index() / THREADS_ACROSS, across = thread_index() % THREADS_ACROSS;
    Sum sums[OWN_ROWS][OWN_COLUMNS] = {};

    DEVICE void multiply(const Panel<TILE_ROWS>& a, const Panel<TILE_COLUMNS>& b) {
        UNROLL for (u32 term = 0; term < STEP; ++term) {
            Quad rows[OWN_ROWS / QUAD], columns[OWN_COLUMNS / QUAD];
            UNROLL for (u32 q = 0; q < OWN_ROWS / QUAD; ++q) rows[q] = a.quads[term][q * THREADS_DOWN + down];
            UNROLL for (u32 q = 0; q < OWN_COLUMNS / QUAD; ++q) columns[q] = b.quads[term][q * THREADS_ACROSS + across];
            UNROLL for (u32 i = 0; i < OWN_ROWS; ++i)
                UNROLL for (u32 j = 0; j < OWN_COLUMNS; ++j)
                    sums[i][j] = multiply_add(rows[i / QUAD].of[i % QUAD], columns[j / QUAD].of[j % QUAD], sums[i][j]);
        }
    }

    // Calls write(row, column, sum) for the whole tile, a quadrant at a time.
    template <class Write> DEVICE void hand_out(Shared& shared, bool along_rows, Write write) const {
        UNROLL for (u32 first_i = 0; first_i < OWN_ROWS; first_i += QUAD)
            UNROLL for (u32 first_j = 0; first_j < OWN_COLUMNS; first_j += QUAD) {
                barrier();
                UNROLL for (u32 i = 0; i < QUAD; ++i)
                    UNROLL for (u32 j = 0; j < QUAD; ++j)
                        shared.quadrant[down * QUAD + i][across * QUAD + j] = sums[first_i + i][first_j + j];
                barrier();
                NO_UNROLL for (u32 cell = thread_index(); cell < QUADRANT_ROWS * QUADRANT_COLUMNS; cell += THREADS) {
                    const u32 row = along_rows ? cell % QUADRANT_ROWS : cell / QUADRANT_COLUMNS;
                    const u32 column = along_rows ? cell / QUADRANT_ROWS : cell % QUADRANT_COLUMNS;
                    write(first_i * THREADS_DOWN + row, first_j * THREADS_ACROSS + column, shared.quadrant[row][column]);
                }
            }
    }
};

DEVICE u32 take_digit(Offset& index, u32 base) {
    const u32 digit = index % base;
    index /= base;
    return digit;
}

DEVICE Offset smaller(Offset a, Offset b) { return a < b ? a : b; }

KERNEL_RESIDENT(THREADS, 2) conv_implicit_gemm(const TYPE* a, const TYPE* b, Result result, Geometry g, Schedule s) {
    __shared__ Shared shared;
    g.make_room();
    const u32 thread = thread_index();
    Offset block = block_index();
    const u32 first_column = take_digit(block, s.column_tiles) * TILE_COLUMNS;
    const Point phase = s.phases.take_from(block);
    const Offset first_row = Offset(take_digit(block, s.row_tiles)) * TILE_ROWS;
    const u32 group = take_digit(block, s.groups), part = block;
    const Matrices matrices(g, group, phase, s.channels_first);
    if (first_row >= matrices.rows()) return;  // phases differ in size

    // Lines beyond the matrix repeat its last one, and are not written.
    const u32 rows = smaller(matrices.rows() - first_row, TILE_ROWS);
    const u32 columns = smaller(matrices.columns() - first_column, TILE_COLUMNS);
    const Offset first_term = smaller(part * Offset(s.part_terms), matrices.terms());
    const u32 terms = smaller(matrices.terms() - first_term, s.part_terms);
    if (thread < TILE_ROWS) {
        const Index row = matrices.row(first_row + smaller(thread, rows - 1));
        shared.row_in_a[thread] = row.in_a, shared.row_in_result[thread] = row.other;
    }
    if (thread < TILE_COLUMNS) shared.columns[thread] = matrices.column(first_column + smaller(thread, columns - 1));
    barrier();

    InFlight<A_AS, TILE_ROWS> next_a = {bool(s.a_along_terms)};
    InFlight<B_AS, TILE_COLUMNS> next_b = {bool(s.b_along_terms)};
    OwnSums own;
    // Each round fetches a step, and multiplies the one before.
    for (u32 done = 0; done < terms + STEP; done += STEP) {
        const u32 listed = done % THREADS;
        if (listed == 0 && done + thread < terms) {
            const Index term = matrices.term(first_term + done + thread);
            shared.term_in_a[thread] = term.in_a, shared.term_in_b[thread] = term.other;
        }
        barrier();
        if (done < terms) {
            next_a.fetch([&](u32 row, u32 term) {
                const Site first = shared.row_in_a[row], second = shared.term_in_a[listed + term];
                const bool exists = (done + term < terms) & matrices.a().size.holds(first.point + second.point);
                return exists ? a[first.offset + second.offset] : TYPE{};
            });
            next_b.fetch([&](u32 column, u32 term) {
                return done + term < terms ? b[shared.columns[column].in_b + shared.term_in_b[listed + term]] : TYPE{};
            });
        }
        if (done > 0) own.multiply(shared.panels.a, shared.panels.b);
        barrier();
        if (done < terms) next_a.deliver(shared.panels.a), next_b.deliver(shared.panels.b);
    }

    own.hand_out(shared, s.result_along_rows, [&](u32 row, u32 column, Sum sum) {
        if (row < rows && column < columns)
            result.write_part(part, shared.row_in_result[row] + shared.columns[column].in_result, sum);
    });
}
