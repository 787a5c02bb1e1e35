// Before and after the sort. An index's target is the place to which it points, counted over the indexed axes.
#include "narrow.h"
#include "range.h"

struct Indices {
    const int32* tensors[MOST_INDEXED];
};

struct Extent {
    u32 count, targets, indexed, lengths[MOST_INDEXED];
};

// Both kernels have a thread for each index, and the first also for each target.
DEVICE u32 own_index() { return block_index() * THREADS + thread_index(); }

// Indices that are out of range get a target beyond the last.
KERNEL(THREADS) find_targets(Indices indices, u32* targets, Range* ranges, u32* out_of_range, Extent extent) {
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
    targets[i] = valid ? target : extent.targets;
}

// It leaves `out_of_range` cleared for the next call.
KERNEL(THREADS) find_ranges(const u32* targets, Range* ranges, u32* out_of_range, int32* error, Extent extent) {
    allow_next_launch();
    await_previous_launch();
    const u32 i = own_index();
    if (i < extent.indexed) error[i] = -int32(out_of_range[i]), out_of_range[i] = 0;
    if (i >= extent.count || targets[i] == extent.targets) return;
    if (i == 0 || targets[i - 1] != targets[i]) ranges[targets[i]].begin = i;
    if (i + 1 == extent.count || targets[i + 1] != targets[i]) ranges[targets[i]].end = i + 1;
}
