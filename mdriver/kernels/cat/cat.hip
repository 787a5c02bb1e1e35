// y is [rows][ROW], and each input fills a range of its columns. Constants: ROW; LENGTHS, those of the ranges.
// Threads go by the indices of y, so that its stores are whole and aligned whatever the lengths.
#include "../lib/elementwise/share.h"

template <u64... LENGTH> struct Inputs {
    const T* tensors[sizeof...(LENGTH)];

    DEVICE const T* operator()(Index index) const {
        const Index row = index / Index(ROW), column = index % Index(ROW);
        constexpr Index lengths[] = {LENGTH...};
        const T* first = tensors[0];
        Index length = lengths[0], start = 0;
        UNROLL for (u32 input = 1; input < sizeof...(LENGTH); ++input) {
            start += lengths[input - 1];
            if (column >= start) first = tensors[input] - start, length = lengths[input];
        }
        return first + (row * length + column);
    }
};

KERNEL(THREADS) cat(Inputs<LENGTHS> inputs, T* y, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) { share.write(y, share.gather(inputs)); });
}
