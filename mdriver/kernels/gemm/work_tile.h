// The problem as result[row][column] = sum of a[row][term] * b[column][term], for each matrix of a batch, with a
// row-major result. Rows, columns and depth are M, N and K. product.py says which tensor is what.
#pragma once

#include "divisor.h"
#include "result.h"

// If it is K-major its terms are adjacent, and its lines `pitch` apart. If it is M- or N-major it is the other way
// round.
struct Operand {
    const TYPE* elements;
    u64 pitch, batch_stride;

    template <bool K_MAJOR> DEVICE Offset offset_of(Offset line, Offset term) const {
        return K_MAJOR ? line * Offset(pitch) + term : term * Offset(pitch) + line;
    }
    template <bool K_MAJOR> DEVICE const TYPE* at(Offset batch, Offset line, Offset term) const {
        return elements + Offset(batch * Offset(batch_stride) + offset_of<K_MAJOR>(line, term));
    }
};

// The tile order is swizzled: down the columns of a band of rows, and then band by band. So the blocks that run
// together cover about a square, and find each other's operands in the L2 cache.
struct Schedule {
    u64 rows, columns, depth;
    u32 split_terms, work_tiles, whole_bands;
    Divisor tiles, batches, band_tiles, band_height, last_height;
};

// What a block does at one time: a tile of one matrix, over one split of K.
template <u32 ROWS, u32 COLUMNS> struct WorkTileInfo {
    Offset first_row, first_column, first_term, corner, pitch;  // the last two in the result
    u32 batch, split, rows, columns, terms;

    // A cluster takes `cluster` tiles below each other, of which this is number `own`. The last may then have no rows.
    DEVICE WorkTileInfo(const Schedule& s, u32 number, u32 cluster = 1, u32 own = 0) : pitch(s.columns) {
        u32 band = s.tiles.take_from(number);
        batch = s.batches.take_from(number), split = number;
        u32 column = s.band_tiles.take_from(band);
        const Divisor height = band < s.whole_bands ? s.band_height : s.last_height;
        first_row = Offset((band * s.band_height.value + height.take_from(column)) * cluster + own) * ROWS;
        first_column = Offset(column) * COLUMNS, first_term = Offset(split) * s.split_terms;
        rows = own && first_row >= s.rows ? 0 : left(ROWS, s.rows, first_row);
        columns = left(COLUMNS, s.columns, first_column);
        terms = left(s.split_terms, s.depth, first_term);
        corner = (batch * Offset(s.rows) + first_row) * pitch + first_column;
    }

private:
    static DEVICE u32 left(u32 most, Offset all, Offset done) { return all - done < most ? all - done : most; }
};
