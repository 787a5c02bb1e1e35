// Before and after the sort.
#include "entry.h"
#include "narrow.h"

struct Indices {
    const int32* tensors[MOST_INDEXED];
};

struct Extent {
    u32 count, targets, indexed, lengths[MOST_INDEXED];
};

// Both kernels have a thread for each index, and the first also for each target.
DEVICE u32 own_index() { return block_index() * THREADS + thread_index(); }

// Indices that are out of range get a target beyond the last.
KERNEL(THREADS) find_targets(Indices indices, Entry* entries, Range* ranges, u32* out_of_range, Extent extent) {
    allow_next_launch();
    const u32 i = own_index();
    if (i < extent.targets) ranges[i] = {};
    if (i >= extent.count) return;
    u32 target = 0;
    bool valid = true;
    UNROLL for (u32 axis = 0; axis < MOST_INDEXED; ++axis) {
        if (axis >= extent.indexed) continue;
        const int32 given = indices.tensors[axis][i];
        const u32 length = extent.lengths[axis], index = given < 0 ? given + length : given;
        if (index >= length) out_of_range[axis] = 1, valid = false;
        target = target * length + index;
    }
    entries[i] = {valid ? target : extent.targets, i};
}

// It leaves `out_of_range` cleared for the next call.
KERNEL(THREADS) find_ranges(const Entry* entries, Range* ranges, u32* out_of_range, int32* error, Extent extent) {
    allow_next_launch();
    await_previous_launch();
    const u32 i = own_index();
    if (i < extent.indexed) error[i] = -int32(out_of_range[i]), out_of_range[i] = 0;
    const u32 target = i < extent.count ? entries[i].target : extent.targets;
    if (target == extent.targets) return;
    if (i == 0 || entries[i - 1].target != target) ranges[target].begin = i;
    if (i + 1 == extent.count || entries[i + 1].target != target) ranges[target].end = i + 1;
}
