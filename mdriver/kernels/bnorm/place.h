// Which elements a thread works on. tiling.py chooses the constants:
//
//   ROWS, CHANNELS, INNER   every layout and mode is one such tensor, with a statistic for each channel
//   VEC                     elements in one access
//   GROUP                   adjacent channels that are worked on together: a contiguous segment of each row
//   FOLD                    rows that count as one, where a row is not a whole number of vectors
//   TEAM, THREADS, STEPS    TEAM blocks share a group. Their threads take its vectors in turn, STEPS times, with such
//                           a stride that a thread meets the same channels at every step
//   COOPERATIVE             whether those blocks exchange sums, and so wait for each other
//   FIRST_BLOCK             0, unless the grid is too large for one launch
//   HELPERS                 adjacent lanes that finish one channel's sums, besides holding their vectors
//   RESIDENT                blocks that should fit a compute unit
#pragma once

#include "pack.h"

using Index = Choose<(u64(ROWS) * CHANNELS * INNER >= 1u << 31), u64, u32>;

// One channel whose planes start anywhere in a vector: the vectors stay aligned, and their ends are masked.
constexpr bool RAGGED = GROUP == 1 && INNER % VEC != 0;
// How many of a vector's elements need sums and coefficients of their own: one if they share a channel, else all.
constexpr u32 DISTINCT = GROUP == 1 || INNER % VEC == 0 ? 1 : VEC;

constexpr Index ROW = Index(FOLD) * CHANNELS * INNER;                                                      // elements
constexpr Index SEGMENT = RAGGED ? (Index(INNER) + 2 * VEC - 2) / VEC : Index(FOLD) * GROUP * INNER / VEC;  // vectors
constexpr Index GROUPS = (Index(CHANNELS) + GROUP - 1) / GROUP;
constexpr bool FULL_GROUPS = CHANNELS % GROUP == 0;
constexpr u32 PERIOD = GROUP == 1 ? 1 : SEGMENT;  // threads this far apart meet the same channels
constexpr u32 WORKING = THREADS / PERIOD * PERIOD;

static_assert(STEPS == (u64(ROWS) / FOLD * SEGMENT - 1) / (u64(TEAM) * WORKING) + 1);
static_assert(HELPERS <= WAVE && GROUP * HELPERS <= THREADS);

// One vector of the tensor.
struct Access {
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
    Choose<FIRST_BLOCK == 0, u32, u64> block = u64(FIRST_BLOCK) + block_index();
    // Blocks that wait for each other must start together. Otherwise neighbours in memory do.
    Index group = COOPERATIVE ? block / TEAM : block % GROUPS;
    u32 rank = COOPERATIVE ? block % TEAM : block / GROUPS % TEAM;
    u32 thread = thread_index() % THREADS;  // the remainder tells the compiler the range

    DEVICE bool helps() const {
        return thread < GROUP * HELPERS && (FULL_GROUPS || group * GROUP + thread / HELPERS < CHANNELS);
    }
    DEVICE bool leads() const { return helps() && thread % HELPERS == 0; }  // one thread of the block for each channel
    DEVICE bool reports() const { return leads() && rank == 0; }            // one thread of the team

    // The channel that this thread helps with; for a thread that does not, one that is safe to read.
    DEVICE Index channel() const { return group * GROUP + (helps() ? thread / HELPERS : 0); }

    // The channel of element i of this thread's vectors, counted within the group.
    DEVICE u32 channel_of(u32 i) const { return GROUP == 1 ? 0 : (thread % PERIOD * VEC + i) / INNER % GROUP; }

    // Calls visit(slot) if this thread has a vector at that step.
    template <class Visit> DEVICE void at(u32 step, Visit visit) const {
        const auto [row, column] = position(Index(step) * TEAM + rank);
        const Index first_column = group * GROUP * INNER, start = row * ROW + first_column;
        const bool inside = (step + 1 < STEPS || row < ROWS / FOLD) && thread < WORKING &&
                            (FULL_GROUPS || first_column + column < ROW);
        if constexpr (RAGGED) {
            const Index skew = start % VEC, left = INNER + skew - column;  // columns count from the aligned address
            if (inside && column < INNER + skew)
                visit(Access{start - skew + column, column ? 0 : int(skew), left < VEC ? int(left) : VEC});
        } else if (inside) {
            visit(Access{start + column});
        }
    }

private:
    struct Position {
        Index row, column;  // the column counts elements of the segment
    };

    DEVICE Position position(Index iter) const {
        if constexpr (GROUP == 1) {
            const Index vector = iter * THREADS + thread;
            return {vector / SEGMENT, vector % SEGMENT * VEC};
        } else {
            return {iter * (WORKING / PERIOD) + thread / PERIOD, thread % PERIOD * VEC};
        }
    }
};
