// Input data. Every element is a hash of its index, so any back end and any grid gives the same bits.
// host_ref/lib/data.py describes the distribution.
#pragma once

#include "hash.h"
#include "narrow.h"

struct Distribution {
    u64 inner, channels;
    u32 key, drift_key, levels, either_sign, whole, rare_below, nan_below, zero_below;
    float rare_low, rare_width, low, width, drift, subnormal_share, smallest_normal, scale, ladder[7];
};

DEVICE float unit(u32 bits) { return float(int(bits >> 8)) * 0x1p-24f; }

// Fills the low bits of an fp64, or a kernel that computed in fp32 would lose nothing on these data.
DEVICE void use_every_digit(fp64& element, u32 bits) {
    element = bit_cast<fp64>(bit_cast<u64>(element) | mix(bits) >> 3);
}
template <class Narrower> DEVICE void use_every_digit(Narrower&, u32) {}

// `size` is the channel's step of the ladder.
DEVICE TYPE element_of(const Distribution& d, u64 index, u64 channel, float size) {
    constexpr float SMALLEST = 0x1p-14f;  // below it fp16 is subnormal, which some hardware flushes to zero
    const u32 bits = random_bits(d.key, index);
    const u32 draw = d.rare_below | d.nan_below | d.zero_below ? random_bits(~d.key, index) : 0;
    const float low = draw < d.rare_below ? d.rare_low : d.low;
    const float width = draw < d.rare_below ? d.rare_width : d.width;
    const float uniform = d.whole ? low + float(int(width * unit(bits))) : math::fma(width, unit(bits), low);
    float value = math::fma(d.drift, 2 * unit(random_bits(d.drift_key, channel)) - 1, uniform) * size;
    if (math::abs(value) < SMALLEST && (value != 0 || !d.rare_below)) value = SMALLEST;
    if (d.subnormal_share > 0 && unit(mix(~bits)) < d.subnormal_share)
        value = (value < 0 ? -d.smallest_normal : d.smallest_normal) * (0.25f + 0.5f * unit(bits));
    if (~draw < d.nan_below) value = bit_cast<float>(0x7FC00000u);
    value *= draw < d.zero_below ? 0 : d.scale;
    TYPE element = rounded<TYPE>(d.either_sign & bits ? -value : value);
    if (!d.whole && width != 0 && value != 0) use_every_digit(element, bits);
    return element;
}
