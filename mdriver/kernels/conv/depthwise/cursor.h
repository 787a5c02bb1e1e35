// How a thread reads and writes the rows of its strip, in global or in shared memory.
#pragma once

#include "strip.h"

// Goes down the columns FIRST to LAST of a strip, ROWS rows at a time. Outside the plane it reads zeros and writes
// nothing. A pack holds adjacent channels or adjacent columns; it lies wholly within the plane or wholly outside.
template <class T, int ROWS, int FIRST, int LAST, int PACK> class Cursor {
    static constexpr int PACK_COLUMNS = CHANNELS_LAST ? 1 : PACK, START = floor_div(FIRST, PACK_COLUMNS) * PACK_COLUMNS;
    static constexpr int PACKS = (LAST - START) / PACK_COLUMNS + 1;
    using Packed = Pack<TYPE, PACK>;

public:
    struct Rows {
        Packed packs[ROWS][PACKS];

        DEVICE float operator()(int row, int column, int channel) const {
            return packs[row][(column - START) / PACK_COLUMNS][channel + (column - START) % PACK_COLUMNS];
        }
    };

    // `origin` is the plane's first element. A thread without work gets a cursor that is outside everywhere.
    DEVICE Cursor(T* origin, int width, int channels, RowRange rows, int column, bool has_work)
        : column_pitch(COLUMN_PITCH ? COLUMN_PITCH : channels), row_pitch(width * column_pitch),
          row(rows.first - rows.begin), height(has_work ? rows.end - rows.begin : 0) {
        address = origin + (rows.first * row_pitch + (column + START) * column_pitch);
        EACH(p, PACKS) columns |= u32(u32(column + START + p * PACK_COLUMNS) < u32(width)) << p;
    }

    DEVICE Rows read() {
        Rows rows = {};
        advance([&](int r, int p, T* at) { rows.packs[r][p] = Packed::load(at); });
        return rows;
    }

    // value(row, column, channel, old) gives an element. Only with a beta may it use the old one.
    template <bool GLOBAL, class Value> DEVICE void write(Value value) {
        Rows rows = BETA ? Cursor(*this).read() : Rows{};
        EACH(r, ROWS) EACH(p, PACKS) {
            Packed& pack = rows.packs[r][p];
            pack = Packed::of([&](int i) {
                return CHANNELS_LAST ? value(r, p, i, pack[i]) : value(r, p * PACK + i, 0, pack[i]);
            });
            pack.keep_packed();  // or the sums would move into the branches around the stores
        }
        advance([&](int r, int p, T* at) {
            if constexpr (GLOBAL) rows.packs[r][p].store_global(at);
            else rows.packs[r][p].store(at);
        });
    }

    // Prefetches what will be read `later` steps from now. Neighbouring lanes share cache lines, so each asks for one
    // column.
    DEVICE void prefetch_step(int later) const {
        const u32 column = thread_index() % IN_COLUMNS - START;
        const u32 end = columns >> column / PACK_COLUMNS & 1 ? height : 0;
        UNROLL for (int r = later * ROWS; r < (later + 1) * ROWS; ++r)
            if (row + r < end) prefetch(address + int(r * row_pitch + column * column_pitch));
    }

private:
    const int column_pitch, row_pitch;
    u32 row, height;
    u32 columns = 0;  // a bit for each pack that is within the width
    T* address;

    // COLUMN_PITCH is 0 where it is an argument. One multiplication for each access then costs less than the registers
    // for a table of offsets.
    DEVICE T* pack_address(int p) const {
        if constexpr (COLUMN_PITCH != 0) return address + p * PACK_COLUMNS * COLUMN_PITCH;
        else return (T*)((char*)address + u64(per_lane(u32(column_pitch * sizeof(T)))) * p);
    }

    template <class Visit> DEVICE void advance(Visit visit) {
        EACH(r, ROWS) {
            const u32 inside = per_lane(row < height ? columns : 0);
            EACH(p, PACKS) if (inside >> p & 1) visit(r, p, pack_address(p));
            ++row, address += row_pitch;
        }
    }
};

using OutElement = Choose<DIRECTION == WEIGHT_GRADIENT, const TYPE, TYPE>;
using InCursor = Cursor<const TYPE, IN_ROWS, LEFTMOST, RIGHTMOST, IN_PACK>;
using OutCursor = Cursor<OutElement, OUT_ROWS, 0, OUT_COLUMNS - 1, OUT_PACK>;

struct Strip {
    u32 band, column;  // in strips
    bool exists;

    DEVICE InCursor in(const TYPE* origin, const Shape& shape) const {
        const RowRange rows = in_rows(shape, band * shape.steps, shape.steps);
        return InCursor(origin, shape.in.width, shape.channels, rows, column * IN_COLUMNS, exists);
    }
    DEVICE OutCursor out(OutElement* origin, const Shape& shape) const {
        const RowRange rows = out_rows(shape, band * shape.steps, shape.steps);
        return OutCursor(origin, shape.out.width, shape.channels, rows, column * OUT_COLUMNS, exists);
    }
};

// Keeps the loads of AHEAD steps in flight, and prefetches PREFETCHED more into the cache.
template <class Source> class Reader {
public:
    using Rows = typename Source::Rows;

    DEVICE Reader(Source source) : cursor(source) {
        UNROLL for (Rows& rows : slots) rows = cursor.read();
        EACH(later, PREFETCHED) cursor.prefetch_step(later);
    }
    DEVICE const Rows& operator[](int slot) const { return slots[slot]; }
    DEVICE void refill(int slot) {
        if constexpr (PREFETCHED > 0) cursor.prefetch_step(PREFETCHED);
        slots[slot] = cursor.read();
    }

private:
    Source cursor;
    Rows slots[AHEAD];
};

// visit(step, slot), unrolled so that a reader's slot is known when compiling. Steps beyond the last do no harm.
template <class Visit> DEVICE void for_each_step(u32 steps, Visit visit) {
    u32 step = 0;
    NO_UNROLL do {
        EACH(slot, AHEAD) visit(step++, slot);
    } while (step < steps);
}
