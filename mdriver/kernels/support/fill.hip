// Input data. Every element is a hash of its index, so any back end and any grid gives the same bits.
// host_ref/lib/data.py describes the distribution.
#include "narrow.h"

struct Distribution {
    u64 inner, channels;
    u32 key, drift_key, levels, either_sign, whole, rare_below, nan_below;
    float rare_low, rare_width, low, width, drift, subnormal_share, smallest_normal, ladder[7];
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

// Fills the low bits of an fp64, or a kernel that computed in fp32 would lose nothing on these data.
DEVICE void use_every_digit(fp64& element, u32 bits) {
    element = bit_cast<fp64>(bit_cast<u64>(element) | mix(bits) >> 3);
}
template <class Narrower> DEVICE void use_every_digit(Narrower&, u32) {}

KERNEL(THREADS) fill(TYPE* tensor, u64 start, u64 end, Distribution d) {
    constexpr float SMALLEST = 0x1p-14f;  // below it fp16 is subnormal, which some hardware flushes to zero
    const u64 first = start + (u64(block_index()) * THREADS + thread_index()) * RUN;
    u64 position = first % d.inner, channel = first / d.inner % d.channels;
    for (u64 index = first; index < first + RUN && index < end; ++index) {
        const u32 bits = random_bits(d.key, index);
        const float centre = 2 * unit(random_bits(d.drift_key, channel)) - 1;
        const u32 draw = d.rare_below | d.nan_below ? random_bits(~d.key, index) : 0;
        const float low = draw < d.rare_below ? d.rare_low : d.low;
        const float width = draw < d.rare_below ? d.rare_width : d.width;
        const float uniform = d.whole ? low + float(u32(width * unit(bits))) : math::fma(width, unit(bits), low);
        float value = math::fma(d.drift, centre, uniform) * d.ladder[u32(channel) % d.levels];
        if (-SMALLEST < value && value < SMALLEST && (value != 0 || !d.rare_below)) value = SMALLEST;
        if (d.subnormal_share > 0 && unit(mix(~bits)) < d.subnormal_share)
            value = (value < 0 ? -d.smallest_normal : d.smallest_normal) * (0.25f + 0.5f * unit(bits));
        if (~draw < d.nan_below) value = bit_cast<float>(0x7FC00000u);
        TYPE element = rounded<TYPE>(d.either_sign & bits ? -value : value);
        if (!d.whole && width != 0) use_every_digit(element, bits);
        tensor[index] = element;
        if (++position == d.inner) position = 0, channel = channel + 1 == d.channels ? 0 : channel + 1;
    }
}
