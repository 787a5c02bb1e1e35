// The types beyond fp32, fp16 and bf16: 8-bit floats, TF32, fp64 and integers. They convert in plain arithmetic.
#pragma once

#include "pack.h"

// AMD's "fnuz" formats have no infinity, and NaN in place of -0. What is too large saturates.
template <u32 MANTISSA, u32 BIAS> struct Fnuz {
    unsigned char bits;

    DEVICE operator float() const {
        const u32 rest = bits & 0x7F;
        const float size = rest >> MANTISSA ? bit_cast<float>((rest << DROPPED) + REBIAS) : rest * SPACING;
        return bits == NAN_BITS ? bit_cast<float>(0x7FC00000u) : bits & 0x80 ? -size : size;
    }

    static DEVICE Fnuz nearest(float value) {
        const u32 sign = bit_cast<u32>(value) >> 24 & 0x80, size = bit_cast<u32>(value) & 0x7FFFFFFF;
        if (size >= 0x7F800000) return {NAN_BITS};
        const u32 normal = (size - REBIAS + (1 << (DROPPED - 1)) - 1 + (size >> DROPPED & 1)) >> DROPPED;
        const u32 subnormal = bit_cast<u32>(bit_cast<float>(size) + SPACING * 0x1p23f) & 0x7F;  // the addition rounds
        const u32 rest = size < REBIAS + (1 << 23) ? subnormal : normal < 0x7F ? normal : 0x7F;
        return {static_cast<unsigned char>(rest ? sign | rest : 0)};
    }

private:
    static constexpr unsigned char NAN_BITS = 0x80;
    static constexpr u32 DROPPED = 23 - MANTISSA, REBIAS = (127 - BIAS) << 23;
    static constexpr float SPACING = 1.0f / (1u << (BIAS - 1 + MANTISSA));  // of the subnormals
};

using fp8 = Fnuz<3, 8>;
using bf8 = Fnuz<2, 16>;

// fp32 with ten bits of mantissa.
struct tf32 {
    u32 bits;
    DEVICE operator float() const { return bit_cast<float>(bits); }
};

using int8 = signed char;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = u16;
using uint32 = u32;
using uint64 = u64;
using fp64 = double;

template <> DEVICE fp8 rounded<fp8>(float value) { return fp8::nearest(value); }
template <> DEVICE bf8 rounded<bf8>(float value) { return bf8::nearest(value); }
template <> DEVICE tf32 rounded<tf32>(float value) {
    const u32 bits = bit_cast<u32>(value);
    return {value != value ? bits : (bits + 0xFFF + (bits >> 13 & 1)) & ~0x1FFFu};
}
template <> DEVICE fp64 rounded<fp64>(float value) { return value; }
// For values that are whole already.
template <> DEVICE uint8 rounded<uint8>(float value) { return uint8(value); }
template <> DEVICE uint16 rounded<uint16>(float value) { return uint16(value); }
template <> DEVICE uint32 rounded<uint32>(float value) { return uint32(value); }
template <> DEVICE uint64 rounded<uint64>(float value) { return uint64(value); }
template <> DEVICE int8 rounded<int8>(float value) { return int8(value); }
template <> DEVICE int32 rounded<int32>(float value) { return int32(value); }
template <> DEVICE int64 rounded<int64>(float value) { return int64(value); }
