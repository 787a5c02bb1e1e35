// Sums over the images and pixels of each channel. A block takes `across` adjacent channels and one split of the items;
// `across` is 1 unless channels are adjacent in memory.
#pragma once

#include "arithmetic.h"

struct ChannelShare {
    u64 items, split_items;  // of a channel: in all, and in a split
    u32 channels, across, splits;
};

class ChannelSums {
public:
    u32 channel, split, task;  // a kernel may have several tasks for each channel

    DEVICE ChannelSums(ChannelShare share) : share(share) {
        const u32 bands = (share.channels + share.across - 1) / share.across;
        channel = block_index() % bands * share.across + thread_index() % share.across;
        split = block_index() / bands % share.splits;
        task = block_index() / bands / share.splits;
    }

    template <class Visit> DEVICE void for_each_item(Visit visit) const {
        const Offset first = split * Offset(share.split_items), left = Offset(share.items) - first;
        const Offset count = channel >= share.channels ? 0 : left < share.split_items ? left : share.split_items;
        for (Offset i = thread_index() / share.across; i < count; i += THREADS / share.across) visit(first + i);
    }

    // Adds up the block's sums for each channel, and writes them. All threads must call it.
    DEVICE void write(const Result& result, Offset offset, float sum) const {
        __shared__ float sums[THREADS];
        const u32 thread = thread_index();
        sums[thread] = sum;
        for (u32 half = THREADS / 2; half >= share.across; half /= 2) {
            barrier();
            if (thread < half) sums[thread] += sums[thread + half];
        }
        if (thread < share.across && channel < share.channels) result.write_partial(split, offset, sums[thread]);
        barrier();
    }

private:
    const ChannelShare share;
};
