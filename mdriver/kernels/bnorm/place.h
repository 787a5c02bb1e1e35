// Which elements a thread works on. tiling.py chooses the constants.
//
// Every layout and mode is one tensor [ROWS][CHANNELS][INNER] with a statistic for each channel. GROUP adjacent channels
// make a contiguous segment of each row. A team of TEAM blocks shares a group: its threads take the segments' vectors
// in turn, STEPS times, and the stride is such that a thread meets the same channels at every step.
// Where a row is not a whole number of vectors, FOLD rows count as one.
#pragma once

#include "pack.h"

using Index = Choose<(u64(ROWS) * CHANNELS * INNER >= 1u << 31), u64, u32>;

// One channel whose planes start anywhere in a vector: the vectors stay aligned, and their ends are masked.
constexpr bool RAGGED = GROUP == 1 && INNER % VEC != 0;
// A vector holds one channel, or up to one in each element.
constexpr u32 LANES = GROUP == 1 || INNER % VEC == 0 ? 1 : VEC;

constexpr Index ROW = Index(FOLD) * CHANNELS * INNER;
constexpr Index SEGMENT = RAGGED ? (Index(INNER) + 2 * VEC - 2) / VEC : Index(FOLD) * GROUP * INNER / VEC;  // vectors
constexpr Index VECTORS = ROWS / FOLD * SEGMENT;                                                           // of a group
constexpr Index GROUPS = (Index(CHANNELS) + GROUP - 1) / GROUP;
constexpr u32 PERIOD = GROUP == 1 ? 1 : SEGMENT;  // threads this far apart meet the same channels
constexpr u32 WORKING = THREADS / PERIOD * PERIOD;
constexpr u32 STEPS = (VECTORS + Index(TEAM) * WORKING - 1) / (Index(TEAM) * WORKING);

// Apart from its vectors, a thread may be one of the HELPERS adjacent lanes that finish a channel's sums.
constexpr u32 HELPERS = HELPERS_PER_CHANNEL;
static_assert(HELPERS <= WAVE && GROUP * HELPERS <= THREADS && PERIOD <= THREADS);

// One vector of the tensor.
struct Slot {
    Index offset;
    int begin, end;  // the elements that belong to the group

    DEVICE bool has(int i) const { return !RAGGED || (begin <= i && i < end); }

    template <class T> DEVICE Pack<T, VEC> load(const T* tensor) const { return Pack<T, VEC>::load(tensor + offset); }

    // Writes element(0) ... element(VEC - 1).
    template <class T, class Element> DEVICE void store(T* tensor, Element element) const {
        if (has(0) && has(VEC - 1)) return Pack<T, VEC>::of(element).store(tensor + offset);
        UNROLL for (u32 i = 0; i < VEC; ++i)
            if (has(i)) tensor[offset + i] = rounded<T>(element(i));
    }
};

struct Place {
    // Blocks that wait for each other must start together. Otherwise neighbours in memory do.
    Index group = TEAM_WAITS ? block_index() / TEAM : block_index() % GROUPS;
    u32 rank = TEAM_WAITS ? block_index() % TEAM : block_index() / GROUPS % TEAM;
    u32 thread = thread_index() % THREADS;

    // The channel that this thread helps with; for a thread that does not, one that is safe to read.
    DEVICE Index channel() const { return group * GROUP + (helps() ? thread / HELPERS : 0); }
    DEVICE bool helps() const { return thread < GROUP * HELPERS && (CHANNELS % GROUP == 0 || group * GROUP + thread / HELPERS < CHANNELS); }
    DEVICE bool leads() const { return helps() && thread % HELPERS == 0; }  // one thread of the block for each channel
    DEVICE bool reports() const { return leads() && rank == 0; }            // one thread of the team

    // The channel of element i of this thread's vectors, counted within the group.
    DEVICE u32 channel_of(u32 i) const { return GROUP == 1 ? 0 : (thread % PERIOD * VEC + i) / INNER % GROUP; }

    // Calls visit(slot) if this thread has a vector at that step.
    template <class Visit> DEVICE void at(u32 step, Visit visit) const {
        const Index turn = Index(step) * TEAM + rank;
        const Index row = GROUP == 1 ? (turn * THREADS + thread) / SEGMENT : turn * (WORKING / PERIOD) + thread / PERIOD;
        const Index column = (GROUP == 1 ? (turn * THREADS + thread) % SEGMENT : thread % PERIOD) * VEC;
        const Index start = row * ROW + group * GROUP * INNER;
        const bool inside = (step + 1 < STEPS || row < ROWS / FOLD) && thread < WORKING &&
                            (CHANNELS % GROUP == 0 || group * GROUP * INNER + column < ROW);
        if constexpr (RAGGED) {
            const Index skew = start % VEC, left = INNER + skew - column;
            if (inside && column < INNER + skew) visit(Slot{start - skew + column, column ? 0 : int(skew), left < VEC ? int(left) : VEC});
        } else if (inside) {
            visit(Slot{start + column});
        }
    }
};
