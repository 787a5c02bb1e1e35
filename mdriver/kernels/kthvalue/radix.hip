// Radix selection. Each pass counts the next digit of the keys that match those found so far, and picks the digit that
// holds the k-th. The last also notes where each digit first stands. Counts are integers, so atomics repeat exactly.
// Constants: so many PASSES of DIGIT_BITS; PARTS, the blocks that share a row in `kthvalue_count`.
#include "keys.h"
#include "scan.h"

constexpr u32 DIGITS = 1 << DIGIT_BITS, OWN = DIGITS / THREADS, LOADS = 8;

struct Histogram {
    u32 counts[DIGITS];
    u32 firsts[DIGITS];  // the complement of a position, so that 0 is none
};

struct Search {
    u32 prefix;  // the digits so far
    u32 rank;    // among the keys that have them, from 1
};

// The first digit has the bits that are left over.
DEVICE u32 shift_of(u32 pass) { return (PASSES - 1 - pass) * DIGIT_BITS; }

DEVICE void count(Histogram& histogram, Row row, u32 part, u32 pass, u32 prefix) {
    constexpr u32 STEP = THREADS * LOADS, SPAN = ((LENGTH + PARTS - 1) / PARTS + STEP - 1) / STEP * STEP;
    const bool last = pass == PASSES - 1;
    UNROLL for (u32 digit = thread_index(); digit < DIGITS; digit += THREADS)
        histogram.counts[digit] = histogram.firsts[digit] = 0;
    barrier();
    const u32 end = u64(part + 1) * SPAN < LENGTH ? (part + 1) * SPAN : LENGTH;
    NO_UNROLL for (u32 first = part * SPAN + thread_index(); first < end; first += STEP) {
        T values[LOADS] = {};
        UNROLL for (u32 i = 0; i < LOADS; ++i)
            if (first + i * THREADS < end) values[i] = row[first + i * THREADS];
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            const u32 position = first + i * THREADS, digit = (key_of(values[i]) >> shift_of(pass)) - prefix * DIGITS;
            if (position >= end || digit >= DIGITS) continue;
            atomic_add(&histogram.counts[digit], 1);
            if (last && ~position > histogram.firsts[digit]) atomic_max(&histogram.firsts[digit], ~position);
        }
    }
    barrier();
}

// One thread finds the digit, and brings `search` up to date or selects the result.
DEVICE void pick(const Histogram& histogram, Search before, u32 pass, Search& search, Row row, T* y, int64* indices) {
    u32 counts[OWN], total = 0;
    UNROLL for (u32 i = 0; i < OWN; ++i) total += counts[i] = histogram.counts[thread_index() * OWN + i];
    u32 below = exclusive_scan<THREADS>(total);
    UNROLL for (u32 i = 0; i < OWN; below += counts[i++]) {
        if (before.rank <= below || before.rank > below + counts[i]) continue;
        const u32 digit = thread_index() * OWN + i;
        search = {before.prefix * DIGITS + digit, before.rank - below};
        if (pass == PASSES - 1) row.select(~histogram.firsts[digit], y, indices);
    }
}

// All passes of a row in one block.
KERNEL(THREADS) kthvalue_radix(const T* x, T* y, int64* indices, u32 k, u64 rows, u32 blocks) {
    __shared__ Histogram histogram;
    __shared__ Search search;
    NO_UNROLL for (u64 number = block_index(); number < rows; number += blocks) {
        const Row row(x, number);
        UNROLL for (u32 pass = 0; pass < PASSES; ++pass) {
            const Search before = pass ? search : Search{0, k};
            count(histogram, row, 0, pass, before.prefix);
            pick(histogram, before, pass, search, row, y, indices);
            barrier();
        }
    }
}

// For few rows, a pass is these two launches. The second leaves the row's histogram cleared for the next.
KERNEL(THREADS) kthvalue_count(const T* x, Histogram* histograms, const Search* searches, u32 pass) {
    __shared__ Histogram own;
    const u32 number = block_index() / PARTS;
    allow_next_launch();
    await_previous_launch();
    count(own, Row(x, number), block_index() % PARTS, pass, pass ? searches[number].prefix : 0);
    UNROLL for (u32 digit = thread_index(); digit < DIGITS; digit += THREADS) {
        if (own.counts[digit]) atomic_add(&histograms[number].counts[digit], own.counts[digit]);
        if (own.firsts[digit]) atomic_max(&histograms[number].firsts[digit], own.firsts[digit]);
    }
}

KERNEL(THREADS) kthvalue_pick(
    const T* x, Histogram* histograms, Search* searches, u32 pass, T* y, int64* indices, u32 k) {
    const u32 number = block_index();
    allow_next_launch();
    await_previous_launch();
    Histogram& histogram = histograms[number];
    pick(histogram, pass ? searches[number] : Search{0, k}, pass, searches[number], Row(x, number), y, indices);
    UNROLL for (u32 i = thread_index() * OWN; i < (thread_index() + 1) * OWN; ++i)
        histogram.counts[i] = histogram.firsts[i] = 0;
}
