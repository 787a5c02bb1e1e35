// One pass of a stable radix sort of the entries by their targets. A block has a tile, and each wave a run of that.
#include "entry.h"
#include "scan.h"

constexpr u32 WAVES = THREADS / WAVE, DIGITS = 1 << DIGIT_BITS, OWN = DIGITS / THREADS;

struct Pass {
    u32 count, run, tiles, shift;

    DEVICE u32 digit_of(Entry entry) const { return (entry.target >> shift) % DIGITS; }

    // Calls visit(entry, exists) for the wave's run, in order and with all lanes.
    template <class Visit> DEVICE void for_each_entry(const Entry* entries, Visit visit) const {
        const u32 begin = (block_index() * WAVES + thread_index() / WAVE) * run;
        NO_UNROLL for (u32 first = begin; first < begin + run && first < count; first += LOADS * WAVE) {
            const auto index = [&](u32 i) { return first + i * WAVE + lane_index(); };
            Entry held[LOADS];
            UNROLL for (u32 i = 0; i < LOADS; ++i) held[i] = index(i) < count ? entries[index(i)] : Entry{};
            UNROLL for (u32 i = 0; i < LOADS; ++i) visit(held[i], index(i) < count);
        }
    }
};

DEVICE void count_by_wave(u32 (&counts)[WAVES][DIGITS], const Entry* entries, Pass pass) {
    u32* const own = counts[thread_index() / WAVE];
    for (u32 digit = lane_index(); digit < DIGITS; digit += WAVE) own[digit] = 0;
    allow_next_launch();
    await_previous_launch();
    wave_barrier();
    pass.for_each_entry(entries, [&](Entry entry, bool exists) {
        if (exists) atomic_add(own + pass.digit_of(entry), 1);
    });
    barrier();
}

// A single tile needs no such launch.
KERNEL(THREADS) count_digits(const Entry* entries, u32* of_tiles, Pass pass) {
    __shared__ u32 counts[WAVES][DIGITS];
    count_by_wave(counts, entries, pass);
    UNROLL for (u32 digit = thread_index(); digit < DIGITS; digit += THREADS) {
        u32 total = 0;
        UNROLL for (u32 wave = 0; wave < WAVES; ++wave) total += counts[wave][digit];
        of_tiles[block_index() * DIGITS + digit] = total;
    }
}

KERNEL(THREADS) place_entries(const Entry* entries, const u32* of_tiles, Entry* sorted, Pass pass) {
    __shared__ u32 places[WAVES][DIGITS];
    count_by_wave(places, entries, pass);

    // Each wave's entries of a digit follow those of all smaller digits, of earlier tiles, and of earlier waves.
    const auto digit = [](u32 i) { return thread_index() * OWN + i; };
    u32 earlier[OWN] = {}, totals[OWN] = {}, total = 0;
    _Pragma("unroll 16") for (u32 tile = 0; tile < pass.tiles; ++tile)
        UNROLL for (u32 i = 0; i < OWN; ++i) {
            const u32 count = tile == block_index() ? 0 : of_tiles[tile * DIGITS + digit(i)];
            totals[i] += count, earlier[i] += tile < block_index() ? count : 0;
        }
    UNROLL for (u32 i = 0; i < OWN; total += totals[i++])
        UNROLL for (u32 wave = 0; wave < WAVES; ++wave) totals[i] += places[wave][digit(i)];
    u32 smaller = exclusive_scan<THREADS>(total);
    UNROLL for (u32 i = 0; i < OWN; smaller += totals[i++]) {
        u32 place = smaller + earlier[i];
        UNROLL for (u32 wave = 0; wave < WAVES; ++wave) {
            const u32 count = places[wave][digit(i)];
            places[wave][digit(i)] = place, place += count;
        }
    }
    barrier();

    u32* const own = places[thread_index() / WAVE];
    pass.for_each_entry(entries, [&](Entry entry, bool exists) {
        const u64 alike = match_any<DIGIT_BITS + 1>(exists ? pass.digit_of(entry) : DIGITS);
        const u32 rank = count_bits(alike & ((1ull << lane_index()) - 1)), place = own[pass.digit_of(entry)] + rank;
        wave_barrier();
        if (exists && rank == 0) own[pass.digit_of(entry)] = place + count_bits(alike);
        wave_barrier();
        if (exists) sorted[place] = entry;
    });
}
