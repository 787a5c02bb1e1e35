// y is [rows][ROW], and each input fills a range of its columns. Threads go by the indices of y, so that its stores
// are whole and aligned whatever the lengths. Constants: ROW; LENGTHS, those of the ranges; BY_ENDS, see below.
#include "../lib/elementwise/share.h"

struct Source {
    const T* address;
    Index left;  // elements from there to the end of the range
};

template <u64... LENGTH> struct Inputs {
    const T* tensors[sizeof...(LENGTH)];

    DEVICE Source source_of(Index index) const {
        const Index row = index / Index(ROW), column = index % Index(ROW);
        constexpr Index lengths[] = {LENGTH...};
        const T* first = tensors[0];
        Index length = lengths[0], start = 0, end = length;
        UNROLL for (u32 input = 1; input < sizeof...(LENGTH); ++input) {
            start += lengths[input - 1];
            if (column >= start) first = tensors[input] - start, length = lengths[input], end = start + lengths[input];
        }
        return {first + (row * length + column), end - column};
    }

    // Where no range is shorter than a run, that meets at most two, and only its ends have to be looked up.
    DEVICE const T* operator()(Index index) const {
        if constexpr (!BY_ENDS) return source_of(index).address;
        const u32 position = index % RUN;
        const Source first = source_of(index - position), last = source_of(index | (RUN - 1));
        return (position < first.left ? first.address : last.address - (RUN - 1)) + position;
    }
};

KERNEL(THREADS) cat(Inputs<LENGTHS> inputs, T* y, u64 count, u32 blocks) {
    for_each_share(count, blocks, [&](auto share) { share.write(y, share.gather(inputs)); });
}
