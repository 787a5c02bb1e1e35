// Fills panels with a block's threads, a chunk at a time. A source supplies:
//
//   elements()                   the operand
//   line_at(line)                whatever it wants to know of that line of the tile in each step
//   chunk_at(that, step, term)   the `offset` of the chunk that begins there, and whether it `exists` or is zeros
#pragma once

#include "stage.h"

// A thread has the same chunk in every so many rows of the panel, and works out its lines once.
template <class Source, class Panel, u32 LINES> class Gather {
public:
    DEVICE explicit Gather(const Source& source) : source(source) {
        UNROLL for (u32 turn = 0; turn < TURNS; ++turn)
            lines[turn] = source.line_at(ALONG_TERMS ? turn * ROWS_AT_ONCE + own_row
                                                     : turn * ROWS_AT_ONCE / STEP * STEP + own_element);
    }

    DEVICE void start(Panel panel, u32 step) {
        UNROLL for (u32 turn = 0; turn < TURNS; ++turn) {
            const auto chunk =
                source.chunk_at(lines[turn], step, ALONG_TERMS ? own_element : turn * ROWS_AT_ONCE % STEP + own_row);
            copies[turn].start(target(panel, turn), source.elements(), chunk.offset, chunk.exists & is_used);
        }
    }

    DEVICE void finish(Panel panel) const {
        UNROLL for (u32 turn = 0; turn < TURNS; ++turn) copies[turn].finish(target(panel, turn));
    }

private:
    static constexpr bool ALONG_TERMS = Panel::ALONG_TERMS;
    static constexpr u32 ROWS_AT_ONCE = THREADS / ROW_CHUNKS, TURNS = Panel::rows_for(LINES) / ROWS_AT_ONCE;
    static_assert(STEP % ROWS_AT_ONCE == 0 && LINES % ROWS_AT_ONCE == 0);

    const Source& source;
    const u32 own_row = thread_index() / ROW_CHUNKS, own_element = thread_index() % ROW_CHUNKS * CHUNK;
    const bool is_used = ALONG_TERMS || LINES >= STEP || own_element < LINES;
    decltype(source.line_at(0)) lines[TURNS];
    ChunkCopy<RAGGED> copies[TURNS];  // many blocks asking for parts of the same cache lines would queue at L2

    DEVICE char* target(Panel panel, u32 turn) const {
        return panel.at(own_row, own_element * sizeof(TYPE)) + turn * ROWS_AT_ONCE * ROW_BYTES;
    }
};
