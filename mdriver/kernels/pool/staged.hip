// A block copies a tile's sources to shared memory, makes its patches there, and copies the targets out.
#include "patch.h"
#include "stage.h"

KERNEL(THREADS) pool_staged(
    const TYPE* __restrict__ source, TYPE* __restrict__ target, Mask* __restrict__ mask, u64 first_block) {
    using Sources = Stage<TYPE, true>;
    using Targets = Stage<TYPE, false>;
    using Masks = Stage<MASK, BACKWARD>;
    __shared__ Chunk for_sources[Sources::ROOM], for_targets[Targets::ROOM], for_masks[HAS_MASK ? Masks::ROOM : 1];

    Count block = first_block + block_index();
    Point first_patch;
    EACH_AXIS_FASTEST_FIRST(axis) first_patch[axis] = (axis ? take_digit(block, tiles()[axis]) : block) * tile()[axis];
    const Sources sources(for_sources, first_patch);
    const Targets targets(for_targets, first_patch);
    const Masks masks(for_masks, first_patch);

    const auto held = sources.fetch(source);
    if constexpr (HAS_MASK && BACKWARD) masks.put(masks.fetch(mask));
    sources.put(held);
    barrier();

    NO_UNROLL for (u32 iter = thread_index(); iter < tile().volume() * CHANNELS; iter += THREADS) {
        u32 number = iter;
        opaque(number);  // or NVRTC divides it in 16 bits, which takes more instructions
        Item<1> item(number, tile());
        bool exists = true;
        EACH_AXIS(axis) {
            item.point[axis] += first_patch[axis];
            exists &= patches()[axis] % tile()[axis] == 0 || item.point[axis] < patches()[axis];
        }
        if (exists) Patch(item.point, item.c, sources.view<const TYPE>(), targets.view(), masks.view<Mask>()).pool();
    }
    barrier();

    targets.write_to(target);
    if constexpr (HAS_MASK && !BACKWARD) masks.write_to(const_cast<MASK*>(mask));
}
