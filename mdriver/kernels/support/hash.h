#pragma once

#include "portable.h"

// MurmurHash3's finaliser. Different words stay different.
DEVICE u32 mix(u32 bits) {
    bits = (bits ^ bits >> 16) * 0x85EBCA6B;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35;
    return bits ^ bits >> 16;
}

DEVICE u32 random_bits(u32 key, u64 index) {
    return mix(mix(u32(index) + key) ^ (key + u32(index >> 32)) * 0x9E3779B9);
}
