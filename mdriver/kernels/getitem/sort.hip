// One pass of a stable radix sort of keys and their sources. A block has a tile of them, and each wave a run of that.
#include "scan.h"

constexpr u32 WAVES = THREADS / WAVE, DIGITS = 1 << DIGIT_BITS, OWN = DIGITS / THREADS, LOADS = 4;

struct Pass {
    u32 count, run, tiles, shift;

    DEVICE u32 digit_of(u32 key) const { return (key >> shift) % DIGITS; }

    // Calls visit(index, key, exists) for the wave's run, in order and with all lanes.
    template <class Visit> DEVICE void for_each_key(const u32* keys, Visit visit) const {
        const u32 begin = (block_index() * WAVES + thread_index() / WAVE) * run;
        NO_UNROLL for (u32 first = begin; first < begin + run && first < count; first += LOADS * WAVE) {
            const auto index = [&](u32 i) { return first + i * WAVE + lane_index(); };
            u32 held[LOADS];
            UNROLL for (u32 i = 0; i < LOADS; ++i) held[i] = index(i) < count ? keys[index(i)] : 0;
            UNROLL for (u32 i = 0; i < LOADS; ++i) visit(index(i), held[i], index(i) < count);
        }
    }
};

DEVICE void count_by_wave(u32 (&counts)[WAVES][DIGITS], const u32* keys, Pass pass) {
    u32* const own = counts[thread_index() / WAVE];
    for (u32 digit = lane_index(); digit < DIGITS; digit += WAVE) own[digit] = 0;
    allow_next_launch();
    await_previous_launch();
    wave_barrier();
    pass.for_each_key(keys, [&](u32, u32 key, bool exists) {
        if (exists) atomic_add(own + pass.digit_of(key), 1);
    });
    barrier();
}

// A single tile needs no such launch.
KERNEL(THREADS) count_digits(const u32* keys, u32* of_tiles, Pass pass) {
    __shared__ u32 counts[WAVES][DIGITS];
    count_by_wave(counts, keys, pass);
    UNROLL for (u32 digit = thread_index(); digit < DIGITS; digit += THREADS) {
        u32 total = 0;
        UNROLL for (u32 wave = 0; wave < WAVES; ++wave) total += counts[wave][digit];
        of_tiles[block_index() * DIGITS + digit] = total;
    }
}

// In the first pass `sources` is null, and a key's source is its index.
KERNEL(THREADS) place_keys(
    const u32* keys, const u32* sources, const u32* of_tiles, u32* new_keys, u32* new_sources, Pass pass) {
    __shared__ u32 places[WAVES][DIGITS];
    count_by_wave(places, keys, pass);

    // Each wave's keys of a digit follow those of all smaller digits, of earlier tiles, and of earlier waves.
    const auto digit = [](u32 i) { return thread_index() * OWN + i; };
    u32 earlier[OWN] = {}, totals[OWN] = {}, total = 0;
    _Pragma("unroll 8") for (u32 tile = 0; tile < pass.tiles; ++tile)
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
    pass.for_each_key(keys, [&](u32 index, u32 key, bool exists) {
        const u64 alike = match_any<DIGIT_BITS + 1>(exists ? pass.digit_of(key) : DIGITS);
        const u32 rank = count_bits(alike & ((1ull << lane_index()) - 1)), place = own[pass.digit_of(key)] + rank;
        wave_barrier();
        if (exists && rank == 0) own[pass.digit_of(key)] = place + count_bits(alike);
        wave_barrier();
        if (exists) new_keys[place] = key, new_sources[place] = sources ? sources[index] : index;
    });
}
