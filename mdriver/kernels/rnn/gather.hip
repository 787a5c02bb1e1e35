// Packs sequences, pads them again, and sorts states: row r of `target` is row sources[r] of `source`, or zeros if that
// is negative. Rows move in pieces of PIECE_BYTES.
#include "vector.h"

using Piece = Vector<char, PIECE_BYTES>;

KERNEL(THREADS)
rnn_gather(const Piece* source, const int* sources, Piece* target, u64 count, u32 row_pieces, u32 blocks) {
    for (u64 piece = u64(block_index()) * THREADS + thread_index(); piece < count; piece += u64(blocks) * THREADS) {
        const int row = sources[piece / row_pieces];
        (row < 0 ? Piece{} : Piece::load(source + u64(row) * row_pieces + piece % row_pieces)).store(target + piece);
    }
}
