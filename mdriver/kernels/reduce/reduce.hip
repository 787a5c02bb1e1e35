// Any reduction, in two steps; tiling.py explains the words and makes the constants.
//
//   accumulate   Each thread keeps to its places in the span, and reduces over the trips in registers.
//   fold         Through shared memory, the slots that belong to one result are merged by a few lanes.
#include "access.h"
#include "partial.h"
#include "sums.h"

constexpr u32 SLOTS_OF_VECTOR = ALONG_VECTORS ? 1 : V;
using Slot = Choose<STAGED, IN_T, Real>;

struct Shared {
    alignas(16) Slot values[LAYERS * LAYER_PITCH];
    alignas(16) u32 positions[POSITIONS && !STAGED ? LAYERS * LAYER_PITCH : 1];
};

DEVICE bool is_last_chunk(Index number) { return number % CHUNKS == CHUNKS - 1; }

// Which vector of the span a thread has.
DEVICE u32 vector_of(u32 pack) { return pack * ACROSS + thread_index() % ACROSS; }

DEVICE u32 first_slot(u32 layer, u32 vector) {
    const u32 slot = vector * SLOTS_OF_VECTOR;
    return layer * LAYER_PITCH + slot + slot / SLICE * PADDING;
}

DEVICE void start_trip(Fetch (&packs)[PACKS], const IN_T* x, Index tile, Index trip, bool exists) {
    const Index first = Axes<TILES_IN_X>::offset(tile) + Axes<TRIPS_IN_X>::offset(trip);
    const int span = !exists ? 0 : is_last_chunk(CUT_REDUCED ? trip : tile) ? LAST_SPAN : SPAN;
    UNROLL for (u32 pack = 0; pack < PACKS; ++pack)
        packs[pack].start(x, first + vector_of(pack) * V, span - int(vector_of(pack) * V));
}

// With a single trip there is nothing to reduce yet, and elements go to shared memory as they are.
DEVICE void stage(Shared& shared, const IN_T* x, Index tile) {
    Fetch packs[PACKS];
    start_trip(packs, x, tile, 0, true);
    UNROLL for (u32 pack = 0; pack < PACKS; ++pack)
        if (packs[pack].wanted > 0) packs[pack].elements().store(shared.values + first_slot(0, vector_of(pack)));
}

DEVICE void take(Partial (&slots)[SLOTS_OF_VECTOR], Vector<IN_T, V> elements, u32 count, u32 position) {
    if constexpr (POSITIONS && ALONG_VECTORS) {  // within the vector first, where positions are constants
        Partial first = {term_of(elements.of[0])};
        UNROLL for (u32 i = 1; i < V; ++i)
            if (i < count) first.take(term_of(elements.of[i]), i);
        slots[0].take(first.value, position + first.position);
    } else {
        UNROLL for (u32 i = 0; i < V; ++i)
            if (i < count) slots[i % SLOTS_OF_VECTOR].take(term_of(elements.of[i]), position);
    }
}

DEVICE void accumulate(Shared& shared, const IN_T* x, Index tile, Index split, u32 layer) {
    Partial slots[PACKS][SLOTS_OF_VECTOR];
    NO_UNROLL for (Index round = 0; round < SPLIT_TRIPS; round += DEPTH * LAYERS) {
        const auto trip = [&](u32 iter) { return split * SPLIT_TRIPS + round + iter * LAYERS + layer; };
        Fetch packs[DEPTH][PACKS];
        UNROLL for (u32 iter = 0; iter < DEPTH; ++iter)
            start_trip(packs[iter], x, tile, trip(iter), TRIPS == SPLITS * SPLIT_TRIPS || trip(iter) < TRIPS);
        UNROLL for (u32 iter = 0; iter < DEPTH; ++iter) {
            const u32 position = Axes<TRIPS_IN_TERMS>::offset(trip(iter));
            UNROLL for (u32 pack = 0; pack < PACKS; ++pack) {
                const Fetch& fetch = packs[iter][pack];
                if (fetch.wanted >= int(RAGGED ? V : 1)) take(slots[pack], fetch.elements(), V, position);
                else if (RAGGED && fetch.wanted > 0) take(slots[pack], fetch.elements(), fetch.wanted, position);
            }
        }
    }
    UNROLL for (u32 pack = 0; pack < PACKS; ++pack) {
        if (vector_of(pack) * V >= SPAN) continue;
        UNROLL for (u32 i = 0; i < SLOTS_OF_VECTOR; ++i) {
            const u32 slot = first_slot(layer, vector_of(pack)) + i;
            shared.values[slot] = stored_as<Slot>(slots[pack][i].value);
            if constexpr (POSITIONS) shared.positions[slot] = slots[pack][i].position;
        }
    }
}

DEVICE Partial fold(const Shared& shared, u32 result, bool exists) {
    Partial total;
    const u32 lane = thread_index() % LANES, first = Axes<RESULTS_IN_SHARED>::offset(result);
    if (exists) {
        _Pragma("unroll 16") for (u32 passed = 0; passed < LAYERS * MEMBERS; passed += LANES) {
            const u32 member = passed + lane, slot = first + Axes<MEMBERS_IN_SHARED>::offset(member);
            if (LAYERS * MEMBERS % LANES && member >= LAYERS * MEMBERS) break;
            const u32 position = member % MEMBERS * (V / SLOTS_OF_VECTOR);
            if constexpr (STAGED) total.take(term_of(shared.values[slot]), position);
            else total.merge({shared.values[slot], POSITIONS ? shared.positions[slot] + position : 0});
        }
    }
    return reduce_across_lanes<LANES>(total, [](Partial own, Partial other) { return own.merge(other), own; });
}

// y may be null beside indices.
// A launch that is not LAST leaves a y and indices for each split. The next gets those as x and `partial_indices`.
KERNEL(THREADS) reduce(const IN_T* x, const u32* partial_indices, OUT_T* y, u32* indices, float alpha, float beta) {
    __shared__ Shared shared;
    const Index tile = block_index() % TILES, split = block_index() / TILES;
    if constexpr (!LAST) allow_next_launch();
    if constexpr (!FIRST) await_previous_launch();

    const u32 layer = thread_index() / ACROSS;
    if (THREADS == LAYERS * ACROSS || layer < LAYERS) {
        if constexpr (STAGED) stage(shared, x, tile);
        else accumulate(shared, x, tile, split, LAYERS > 1 ? layer : 0);
    }

    constexpr u32 AT_ONCE = THREADS / LANES, ITERS = (TILE_RESULTS + AT_ONCE - 1) / AT_ONCE;
    const Index first = split * RESULTS + Axes<TILES_IN_Y>::offset(tile);
    const u32 count = !CUT_REDUCED && is_last_chunk(tile) ? LAST_TILE_RESULTS : TILE_RESULTS;
    const auto result = [](u32 iter) { return iter * AT_ONCE + thread_index() / LANES; };
    Real old[ITERS] = {};
    UNROLL for (u32 iter = 0; iter < ITERS; ++iter)
        if (READS_Y && result(iter) < count) old[iter] = y[first + result(iter)];
    barrier();

    UNROLL for (u32 iter = 0; iter < ITERS; ++iter) {
        const Partial total = fold(shared, result(iter), result(iter) < count);
        if (result(iter) >= count || thread_index() % LANES) continue;
        const Index at = first + result(iter);
        const Real value = LAST ? alpha * result_of(total.value) : total.value;
        if (!POSITIONS || y) y[at] = stored_as<OUT_T>(READS_Y ? value + beta * old[iter] : value);
        if constexpr (POSITIONS)
            indices[at] = FIRST ? total.position : partial_indices[total.position * Index(RESULTS) + at];
    }
}
