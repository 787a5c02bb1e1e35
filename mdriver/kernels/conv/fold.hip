// Folds the parameters of each feature, in the order in which the result has the features.
#include "fused.h"

struct Statistics {
    u64 channel_stride, pixel_stride;
};

KERNEL(THREADS) conv_fold(Epilogue epilogue, Statistics statistics, Extent pixel_gap, Extent plane, u32 blocks) {
    allow_next_launch();
    const Places& places = epilogue.places;
    for_each_index(places.features.value, blocks, [&](Offset feature) {
        const Offset offset = feature * places.feature_gap.value, pixel = plane.remainder(pixel_gap.quotient(offset));
        const u32 channel = places.channel(offset);
        const Offset statistic = channel * statistics.channel_stride + pixel * statistics.pixel_stride;
        epilogue.of_features[feature] = epilogue.fold(channel, statistic);
    });
}
