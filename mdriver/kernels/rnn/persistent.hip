// A whole sweep in one launch. A team of TEAM blocks takes one direction of TILES tiles of 16 samples. Each block keeps
// the weights of UNITS units in its registers, and its waves share the terms of the product.
#include "exchange.h"
#include "spin.h"
#include "sweep.h"
#include "whole_product.h"

constexpr u32 WAVES = THREADS / WAVE, SLICE_TERMS = SLICE_BYTES / sizeof(T), SLICE_WORDS = TILE * SLICE_BYTES / 4;
constexpr u32 TEAM_UNITS = TEAM * UNITS, SLICES = SENDS * TEAM_UNITS / SLICE_TERMS, TILE_WORDS = SLICES * SLICE_WORDS;
constexpr u32 OWN_SLICES = (SLICES + WAVES - 1) / WAVES, BUSY_WAVES = SLICES < WAVES ? SLICES : WAVES;
constexpr u32 LINES = RECEIVES * UNITS, LINE_TILES = (LINES + TILE - 1) / TILE;
constexpr u32 OWNERS = TILE * UNITS;  // the threads that each have a unit of a sample
using TeamExchange = Exchange<TILES * TILE_WORDS>;
static_assert(TEAM_UNITS % SLICE_TERMS == 0 && OWNERS % WAVE == 0 && OWNERS <= THREADS);

// A wave's part of the product of a tile of samples with the block's part of Wh, or in a backward sweep its transpose.
class Product {
public:
    DEVICE Product(const T* wh, u32 first_unit, u32* ring)
        : wave(wave_index()), exchange(ring + wave * SLICE_WORDS + fragment_offset(fragment_coord<ROWS>(0)) / 4) {
        UNROLL for (u32 own = 0; own < OWN_SLICES; ++own)
            UNROLL for (u32 tile = 0; tile < LINE_TILES; ++tile)
                weights[own][tile] = fragment_of<COLUMNS, T>([&](u32 line, u32 term) {
                    line += tile * TILE, term += slice_of(own) * SLICE_TERMS;
                    const u32 unit = first_unit + line % UNITS, sender = term % TEAM_UNITS;
                    const u32 gate = BACKWARD ? term / TEAM_UNITS : line / UNITS;
                    const bool exists = line < LINES && has(own) && unit < HIDDEN && sender < HIDDEN;
                    return exists ? wh[(gate * HIDDEN + (BACKWARD ? sender : unit)) * HIDDEN + (BACKWARD ? unit : sender)] : T{};
                });
    }

    // With what the team sent in that round. Every thread calls it, for one tile after another; the owners get sums.
    DEVICE Sums<RECEIVES> sums(u32 round, u32 tile) {
        barrier();  // no wave waits for the team while another has yet to send
        WholeAccumulator<T> own_sums[LINE_TILES] = {};
        UNROLL for (u32 first = 0; first < OWN_SLICES; first += IN_FLIGHT) {
            if (first || TILES == 1) request(round, tile, first);
            await(round, tile, first);
            UNROLL for (u32 i = 0; i < IN_FLIGHT; ++i)
                if (has(first + i)) multiply_add_whole(own_sums, received[i], weights[first + i]);
        }
        if (TILES > 1) request(round + (tile + 1) / TILES, (tile + 1) % TILES, 0);
        return across_waves(own_sums);
    }

private:
    const u32 wave;
    const TeamExchange exchange;
    Fragment weights[OWN_SLICES][LINE_TILES], received[IN_FLIGHT] = {};

    DEVICE u32 slice_of(u32 own) const { return own * WAVES + wave; }
    DEVICE bool has(u32 own) const { return own < OWN_SLICES && ((own + 1) * WAVES <= SLICES || slice_of(own) < SLICES); }

    // Starts to load as many slices as there are registers for.
    DEVICE void request(u32 round, u32 tile, u32 first) {
        UNROLL for (u32 i = 0; i < IN_FLIGHT; ++i)
            if (has(first + i))
                received[i] = exchange.request(round, u64(tile * TILE_WORDS) + (first + i) * WAVES * SLICE_WORDS);
    }

    DEVICE void await(u32 round, u32 tile, u32 first) {
        spin_until([&] {
            bool all = true;
            UNROLL for (u32 i = 0; i < IN_FLIGHT; ++i) all &= !has(first + i) || TeamExchange::is_complete(received[i]);
            if (!all) request(round, tile, first);
            return all;
        });
        wave_barrier();
    }

    DEVICE Sums<RECEIVES> across_waves(const WholeAccumulator<T> (&own_sums)[LINE_TILES]) const {
        constexpr u32 PITCH = LINE_TILES * TILE + 8;  // against bank conflicts
        __shared__ Vector<float, SUM_RUN> of_wave[BUSY_WAVES][TILE][PITCH / SUM_RUN];
        UNROLL for (u32 tile = 0; tile < LINE_TILES; ++tile)
            UNROLL for (u32 first = 0; first < TILE * TILE / WAVE; first += SUM_RUN) {
                Vector<float, SUM_RUN> run;
                UNROLL for (u32 i = 0; i < SUM_RUN; ++i) run.of[i] = own_sums[tile][first + i];
                const Coord at = sum_coord(first);
                if (has(0)) run.store(&of_wave[wave][at.line][(tile * TILE + at.along) / SUM_RUN]);
            }
        barrier();
        Sums<RECEIVES> total = {};
        UNROLL for (u32 other = 0; other < BUSY_WAVES; ++other)
            UNROLL for (u32 gate = 0; gate < RECEIVES; ++gate) {
                const u32 line = gate * UNITS + thread_index() % UNITS;
                total.of[gate] += of_wave[other][thread_index() % OWNERS / UNITS][line / SUM_RUN].of[line % SUM_RUN];
            }
        return total;
    }
};

// In 16 bits a word has two units. Both of their threads get it.
DEVICE u32 word_with(float value) {
    if constexpr (sizeof(T) == 4) return bit_cast<u32>(value);
    else return Pack<T, 2>::of([&, next = shuffle_xor(value, 1)](u32 i) { return i ? next : value; }).words[0];
}

// A direction has `teams` teams. The shared memory is for the states.
KERNEL_RESIDENT(THREADS, 1)
rnn_persistent(Sweep sweep, Sequences sequences, Ends ends, const T* wh, u32* rings, u32 teams) {
    const u32 team = block_index() / TEAM, first_unit = block_index() % TEAM * UNITS, direction = team / teams;
    const u32 line = thread_index() / UNITS, index = first_unit + thread_index() % UNITS;
    const bool is_owner = thread_index() < OWNERS, sends = index * sizeof(T) % 4 == 0;
    const auto unit_in = [&](u32 tile) { return Unit{direction, (team % teams * TILES + tile) * TILE + line, index}; };
    u32* const ring = rings + team * SLOTS * TILES * TILE_WORDS;
    const TeamExchange exchange(ring + index / SLICE_TERMS * SLICE_WORDS + fragment_offset({line, index % SLICE_TERMS * u32(sizeof(T))}) / 4);
    const auto word_for = [](u32 tile, u32 part) { return u64(tile * TILE_WORDS) + part * (TILE_WORDS / SENDS); };
    const Sweep::Biases biases = sweep.biases_of(unit_in(0));
    State* const states = static_cast<State*>(dynamic_shared()) + thread_index();

    const auto take_step = [&](u32 round, u32 tile, auto sums_of_product) {
        const Unit unit = unit_in(tile);
        const u32 row = is_owner ? sequences.row_of(unit, round) : Sequences::NO_ROW;
        const bool alive = row != Sequences::NO_ROW;
        const auto inputs = alive ? sweep.read(sequences, unit, row) : Sweep::Inputs{};
        const Sums<RECEIVES> sums = sums_of_product();
        if (!is_owner) return;

        const auto step = Sweep::step(alive, inputs, biases, sums, states[tile * OWNERS]);
        UNROLL for (u32 part = 0; part < SENDS; ++part)
            if (const u32 bits = word_with(step.sent.of[part]); sends) exchange.send(round, word_for(tile, part), bits);
        UNROLL for (u32 part = 0; part < SENDS; ++part)
            if (sends) exchange.free(round, word_for(tile, part));
        states[tile * OWNERS] = step.state;
        if (alive) sweep.write(sequences, unit, row, step);
        if (const u32 later = sequences.row_of(unit, round + 2); later != Sequences::NO_ROW)
            sweep.announce(sequences, unit, later);
    };

    NO_UNROLL for (u32 tile = 0; is_owner && tile < TILES; ++tile) {
        states[tile * OWNERS] = sequences.has(unit_in(tile)) ? ends.first(sequences.by_sample(unit_in(tile))) : State{};
        take_step(0, tile, [] { return Sums<RECEIVES>{}; });
    }
    Product product(wh + direction * GATES * HIDDEN * HIDDEN, first_unit, ring);
    NO_UNROLL for (u32 round = 1; round <= sequences.steps; ++round) {
        NO_UNROLL for (u32 tile = 0; tile < TILES; ++tile)
            take_step(round, tile, [&] { return product.sums(round - 1, tile); });
        exchange.end_round(round);
    }
    NO_UNROLL for (u32 tile = 0; is_owner && tile < TILES; ++tile)
        if (sequences.has(unit_in(tile))) ends.leave(sequences.by_sample(unit_in(tile)), states[tile * OWNERS]);
}
