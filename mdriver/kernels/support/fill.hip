// Input data. Every element is a hash of its index, so any back end and any grid gives the same bits.
// host_ref/data.py describes the distribution.
#include "narrow.h"

struct Distribution {
    u64 inner, channels;
    u32 key, drift_key, levels, either_sign, whole;
    float low, width, drift, subnormal_share, smallest_normal, ladder[7];
};

DEVICE u32 mix(u32 bits) {
    bits = (bits ^ bits >> 16) * 0x85EBCA6B;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35;
    return bits ^ bits >> 16;
}

DEVICE u32 random_bits(u32 key, u64 index) {
    return mix(mix(u32(index) + key) ^ (key + u32(index >> 32)) * 0x9E3779B9);
}

DEVICE float unit(u32 bits) { return float(bits >> 8) * 0x1p-24f; }

KERNEL(THREADS) fill(TYPE* tensor, u64 start, u64 end, Distribution d) {
    constexpr float SMALLEST = 0x1p-14f;  // below it fp16 is subnormal, which some hardware flushes to zero
    const u64 first = start + (u64(block_index()) * THREADS + thread_index()) * RUN;
    u64 position = first % d.inner, channel = first / d.inner % d.channels;
    for (u64 index = first; index < first + RUN && index < end; ++index) {
        const u32 bits = random_bits(d.key, index);
        const float centre = 2 * unit(random_bits(d.drift_key, channel)) - 1;
        const float above_low = float(u32(d.width * unit(bits)));
        const float uniform = d.whole ? d.low + above_low : math::fma(d.width, unit(bits), d.low);
        float value = math::fma(d.drift, centre, uniform) * d.ladder[u32(channel) % d.levels];
        if (-SMALLEST < value && value < SMALLEST) value = SMALLEST;
        if (d.subnormal_share > 0 && unit(mix(~bits)) < d.subnormal_share)
            value = (value < 0 ? -d.smallest_normal : d.smallest_normal) * (0.25f + 0.5f * unit(bits));
        tensor[index] = rounded<TYPE>(d.either_sign & bits ? -value : value);
        if (++position == d.inner) position = 0, channel = channel + 1 == d.channels ? 0 : channel + 1;
    }
}
