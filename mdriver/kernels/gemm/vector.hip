// Every type on the vector units, in fp32. The register tile hands out its sums in quads of rows, so here its rows
// are the result's columns.
#include "../lib/tiles/register_tile.h"
#include "job.h"

using Job = TileJob<TILE_COLUMNS, TILE_ROWS>;

// A thread's share of the next panel, in runs of adjacent elements. What lies beyond the job arrives as zeros.
template <u32 LINES, bool ALONG_TERMS, u32 RUN> class Reader {
public:
    DEVICE Reader(const Operand& operand, const Job& job, Offset first_line, u32 lines)
        : pitch(operand.pitch), lines(lines),
          next(operand.at<ALONG_TERMS>(job.batch, first_line + line_of(0), job.first_term + term_of(0))) {}

    DEVICE void fetch(u32 terms_left) {
        if constexpr (TURNS > 8) lines = per_lane(lines), pitch = per_lane(pitch);
        deal([&](u32 turn) {
            const bool exists = (line_of(turn) < lines) & (term_of(turn) < terms_left);
            held[turn] = exists ? Run::load(next + Offset(turn * AT_ONCE * pitch)) : Run{};
        });
        next += ALONG_TERMS ? STEP : STEP * pitch;
    }

    DEVICE void deliver(Panel<LINES>& panel) const {
        deal([&](u32 turn) {
            const auto place = [&](u32 term) { return reinterpret_cast<float*>(panel[term]) + line_of(turn); };
            Vector<float, RUN> widened;
            UNROLL for (u32 i = 0; i < RUN; ++i) widened.of[i] = held[turn][i];
            if constexpr (ALONG_TERMS) UNROLL for (u32 i = 0; i < RUN; ++i) *place(term_of(turn) + i) = widened.of[i];
            else widened.store(place(term_of(turn)));
        });
    }

private:
    using Run = Pack<TYPE, RUN>;
    static constexpr u32 FAST = (ALONG_TERMS ? STEP : LINES) / RUN, SLOW = ALONG_TERMS ? LINES : STEP;
    static constexpr u32 AT_ONCE = TILE_THREADS / FAST, TURNS = (SLOW + AT_ONCE - 1) / AT_ONCE;
    static_assert(TILE_THREADS % FAST == 0);

    Offset pitch;
    u32 lines;
    const TYPE* next;
    Run held[TURNS];

    static DEVICE u32 fast() { return thread_index() % FAST * RUN; }
    static DEVICE u32 slow(u32 turn) { return thread_index() / FAST + turn * AT_ONCE; }
    static DEVICE u32 line_of(u32 turn) { return ALONG_TERMS ? slow(turn) : fast(); }
    static DEVICE u32 term_of(u32 turn) { return ALONG_TERMS ? fast() : slow(turn); }

    template <class Visit> static DEVICE void deal(Visit visit) {
        UNROLL for (u32 turn = 0; turn < TURNS; ++turn)
            if ((turn + 1) * AT_ONCE <= SLOW || slow(turn) < SLOW) visit(turn);
    }
};

KERNEL_RESIDENT(TILE_THREADS, RESIDENT) gemm_vector(Operand a, Operand b, Result result, Schedule schedule) {
    const Job job(schedule, block_index());
    Reader<TILE_COLUMNS, A_ALONG_TERMS, A_RUN> rows(a, job, job.first_row, job.rows);
    Reader<TILE_ROWS, B_ALONG_TERMS, B_RUN> columns(b, job, job.first_column, job.columns);
    RegisterTile<true> tile;
    allow_next_launch();
    tile.add_terms(job.terms, columns, rows,
                   [&](u32 done) { rows.fetch(job.terms - done), columns.fetch(job.terms - done); });

    tile.hand_out([&](u32 column_quad, u32 row_quad, u32 in_quad, Quad<float> sums) {
        UNROLL for (u32 first = 0; first < QUAD; first += RESULT_RUN) {
            const u32 row = row_quad * QUAD + in_quad, column = column_quad * QUAD + first;
            const Offset offset = job.corner + row * job.pitch + column;
            Vector<float, RESULT_RUN> run;
            UNROLL for (u32 i = 0; i < RESULT_RUN; ++i) run.of[i] = sums.of[first + i];
            if ((row < job.rows) & (column < job.columns))
                result.write(job.part, offset, run, result.old<RESULT_RUN>(offset));
        }
    });
}
