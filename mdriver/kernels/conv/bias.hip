// y += b, and db = the sum of dy over images and pixels.
#include "channel_sums.h"

#if DIRECTION == WEIGHT_GRADIENT
KERNEL(THREADS) conv_bias_gradient(const TYPE* dy, Result db, Layout layout, ChannelShare share) {
    const ChannelSums block(share);
    const Offset plane = layout.size.volume();
    float sum = 0;
    block.for_each_item([&](Offset pixel) {
        const Offset plane_start = layout.of_image(pixel / plane) + layout.of_channel(block.channel);
        // In every layout, pixels are evenly spaced.
        sum = multiply_add(dy[plane_start + pixel % plane * Offset(layout.strides[2])], 1.0f, sum);
    });
    block.write(db, block.channel, sum);
}
#else
KERNEL(THREADS) conv_bias(const TYPE* b, Result y, Layout layout, u32 blocks) {
    using Exact = Choose<SAME<RESULT_T, int32>, double, float>;
    for_each_index(y.count, blocks, [&](Offset offset) {
        y.write(offset, Exact(Sum(y.tensor[offset])) + float(b[layout.channel_at(offset)]));
    });
}
#endif
