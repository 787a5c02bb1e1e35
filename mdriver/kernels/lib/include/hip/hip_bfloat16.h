// hip_bfloat16, the older of HIP's two types for that format.
#pragma once

#include "detail/narrow.h"

struct hip_bfloat16 {
    unsigned short data;

    hip_bfloat16() = default;
    __INLINE explicit hip_bfloat16(float value) : data(__narrow::bfloat_bits(value)) {}
    __INLINE hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
    __INLINE operator float() const { return __uint_as_float(uint(data) << 16); }
    static __INLINE hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
};

template <> inline constexpr bool __narrow::is_scalar<hip_bfloat16> = true;
template <> struct std::numeric_limits<hip_bfloat16> : std::__real_limits<hip_bfloat16, ushort, 8> {};
