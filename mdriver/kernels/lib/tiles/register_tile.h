// A block's tile of a matrix product on the vector units: TILE_ROWS by TILE_COLUMNS sums, of which a thread holds
// OWN_ROWS by OWN_COLUMNS in registers. The operands pass through shared memory in panels of STEP terms.
#pragma once

#include "sum.h"
#include "vector.h"

constexpr u32 QUAD = 4;  // lines, that is rows or columns, in one access to shared memory
constexpr u32 THREADS_DOWN = TILE_ROWS / OWN_ROWS, THREADS_ACROSS = TILE_COLUMNS / OWN_COLUMNS;
constexpr u32 TILE_THREADS = THREADS_DOWN * THREADS_ACROSS;

template <class T> using Quad = Vector<T, QUAD>;

// The extra quad is padding against bank conflicts.
template <u32 LINES> using Panel = Quad<Sum>[STEP][LINES / QUAD + 1];

struct Panels {
    Panel<TILE_ROWS> a;
    Panel<TILE_COLUMNS> b;
};

// A thread's share of the next panel, in flight from global memory while the last one is being multiplied. So that
// loads are coalesced, a wave's lanes go along K if the operand is K_MAJOR, and else along its lines.
template <class T, class As, u32 LINES, bool K_MAJOR> class PanelLoader {
public:
    template <class Read> DEVICE void fetch(Read read) {
        for_each_own([&](u32 iter, u32 term, u32 quad) { held[iter] = read(term, quad); });
    }
    DEVICE void store_to(Panel<LINES>& panel) const {
        for_each_own([&](u32 iter, u32 term, u32 quad) {
            Quad<Sum> operands;
            UNROLL for (u32 i = 0; i < QUAD; ++i) operands.of[i] = operand<As>(held[iter].of[i]);
            panel[term][quad] = operands;
        });
    }

private:
    static constexpr u32 QUADS = LINES / QUAD, FAST = K_MAJOR ? STEP : QUADS, SLOW = K_MAJOR ? QUADS : STEP;
    static constexpr u32 AT_ONCE = TILE_THREADS / FAST, ITERS = (SLOW + AT_ONCE - 1) / AT_ONCE;
    Quad<T> held[ITERS];

    template <class Visit> static DEVICE void for_each_own(Visit visit) {
        const u32 fast = thread_index() % FAST, first = thread_index() / FAST;
        if (TILE_THREADS % FAST && first == AT_ONCE) return;
        UNROLL for (u32 iter = 0; iter < ITERS; ++iter) {
            const u32 slow = first + iter * AT_ONCE;
            if ((iter + 1) * AT_ONCE > SLOW && slow >= SLOW) return;
            visit(iter, K_MAJOR ? fast : slow, K_MAJOR ? slow : fast);
        }
    }
};

// A wave's lanes go along the rows if the result is M_MAJOR, and else along the columns. They go in pairs, because
// NVIDIA's shared memory serves 16-byte reads twice as fast where neighbouring lanes share them.
template <bool M_MAJOR> class RegisterTile {
public:
    // The main loop. `fetch(done)` starts the loads of a and b for the step after `done` terms. The panels are
    // double-buffered, so one barrier in each step is enough.
    template <class A, class B, class Fetch> DEVICE void add_terms(u32 terms, const A& a, const B& b, Fetch fetch) {
        __shared__ Panels panels[2];
        NO_UNROLL for (u32 done = 0, next = 0; done < terms + STEP; done += STEP, next ^= 1) {
            if (done < terms) fetch(done);
            if (done > 0) multiply(panels[next ^ 1]);
            if (done < terms) a.store_to(panels[next].a), b.store_to(panels[next].b), barrier();
        }
    }

    // As `for_each_quad`, for a function that changes the sums.
    template <class Change> DEVICE void change(Change change) {
        UNROLL for (u32 j = 0; j < OWN_COLUMNS; ++j)
            UNROLL for (u32 i = 0; i < OWN_ROWS / QUAD; ++i)
                change(row_quad(i), column_quad(j / QUAD), j % QUAD, sums[j][i]);
    }

    // Calls write(quad of rows, quad of columns, column within that, the four sums).
    template <class Write> DEVICE void for_each_quad(Write write) const {
        UNROLL for (u32 j = 0; j < OWN_COLUMNS; ++j)
            UNROLL for (u32 i = 0; i < OWN_ROWS / QUAD; ++i) {
                // Adding zero moves them to other registers. Summed in those of a 16-byte store, they would have
                // register bank conflicts with the rows' elements, which on NVIDIA stall most multiplications.
                Quad<Sum> moved = sums[j][i];
                UNROLL for (Sum& sum : moved.of) sum += 0;
                write(row_quad(i), column_quad(j / QUAD), j % QUAD, moved);
            }
    }

private:
    static constexpr u32 PAIRS = M_MAJOR ? THREADS_DOWN : THREADS_ACROSS;
    const u32 along = thread_index() / 2 % PAIRS, across = thread_index() / (2 * PAIRS) * 2 + thread_index() % 2;
    Quad<Sum> sums[OWN_COLUMNS][OWN_ROWS / QUAD] = {};

    DEVICE u32 row_quad(u32 own) const { return own * THREADS_DOWN + (M_MAJOR ? along : across); }
    DEVICE u32 column_quad(u32 own) const { return own * THREADS_ACROSS + (M_MAJOR ? across : along); }

    DEVICE void multiply(const Panels& panels) {
        UNROLL for (u32 term = 0; term < STEP; ++term) {
            Quad<Sum> rows[OWN_ROWS / QUAD], columns[OWN_COLUMNS / QUAD];
            UNROLL for (u32 q = 0; q < OWN_ROWS / QUAD; ++q) rows[q] = panels.a[term][row_quad(q)];
            UNROLL for (u32 q = 0; q < OWN_COLUMNS / QUAD; ++q) columns[q] = panels.b[term][column_quad(q)];
            // In serpentine order, so that each multiplication reuses an operand of the one before.
            UNROLL for (u32 j = 0; j < OWN_COLUMNS; ++j)
                UNROLL for (u32 iter = 0; iter < OWN_ROWS; ++iter) {
                    const u32 i = j % 2 ? OWN_ROWS - 1 - iter : iter;
                    Sum& sum = sums[j][i / QUAD].of[i % QUAD];
                    sum = multiply_add(rows[i / QUAD].of[i % QUAD], columns[j / QUAD].of[j % QUAD], sum);
                }
        }
    }
};
