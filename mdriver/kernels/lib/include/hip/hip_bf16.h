// __hip_bfloat16 and __hip_bfloat162. Each operation is done in float, and rounded.
#pragma once

#include "detail/narrow.h"

struct __hip_bfloat16_raw {
    unsigned short x;
};

struct __hip_bfloat16 {
    unsigned short bits;

    __hip_bfloat16() = default;
    __INLINE constexpr __hip_bfloat16(__hip_bfloat16_raw raw) : bits(raw.x) {}
    __INLINE constexpr operator __hip_bfloat16_raw() const { return {bits}; }
    __INLINE __hip_bfloat16(float value) : bits(__narrow::bfloat_bits(value)) {}
    __INLINE operator float() const { return __uint_as_float(uint(bits) << 16); }
};

struct alignas(4) __hip_bfloat162 {
    __hip_bfloat16 x, y;

    __hip_bfloat162() = default;
    __INLINE constexpr __hip_bfloat162(__hip_bfloat16 low, __hip_bfloat16 high) : x(low), y(high) {}
};

template <> inline constexpr bool __narrow::is_scalar<__hip_bfloat16> = true;
template <> struct std::numeric_limits<__hip_bfloat16> : std::__real_limits<__hip_bfloat16, ushort, 8> {};

#define __SCALAR __hip_bfloat16
#define __PAIR __hip_bfloat162
__INLINE __SCALAR __float2bfloat16(float value) { return value; }
__REPLACEABLE __SCALAR __float2bfloat16_rn(float value) { return value; }
__REPLACEABLE __SCALAR __double2bfloat16(double value) { return __narrow::rounded_to_odd(value); }
__INLINE float __bfloat162float(__SCALAR value) { return value; }
__REPLACEABLE ushort __bfloat16_as_ushort(__SCALAR value) { return value.bits; }
__REPLACEABLE short __bfloat16_as_short(__SCALAR value) { return value.bits; }
__REPLACEABLE __SCALAR __ushort_as_bfloat16(ushort bits) { return __hip_bfloat16_raw{bits}; }
__REPLACEABLE __SCALAR __short_as_bfloat16(short bits) { return __hip_bfloat16_raw{ushort(bits)}; }

__REPLACEABLE __PAIR make_bfloat162(__SCALAR low, __SCALAR high) { return {low, high}; }
__REPLACEABLE __PAIR __halves2bfloat162(__SCALAR low, __SCALAR high) { return {low, high}; }
__REPLACEABLE __PAIR __bfloat162bfloat162(__SCALAR both) { return {both, both}; }
__REPLACEABLE __PAIR __float2bfloat162_rn(float both) { return {both, both}; }
__REPLACEABLE __PAIR __floats2bfloat162_rn(float low, float high) { return {low, high}; }
__REPLACEABLE __PAIR __float22bfloat162_rn(float2 pair) { return {pair.x, pair.y}; }
__REPLACEABLE float2 __bfloat1622float2(__PAIR pair) { return {pair.x, pair.y}; }
__REPLACEABLE __SCALAR __low2bfloat16(__PAIR pair) { return pair.x; }
__REPLACEABLE __SCALAR __high2bfloat16(__PAIR pair) { return pair.y; }
__REPLACEABLE __PAIR __low2bfloat162(__PAIR pair) { return {pair.x, pair.x}; }
__REPLACEABLE __PAIR __high2bfloat162(__PAIR pair) { return {pair.y, pair.y}; }
__REPLACEABLE __PAIR __lows2bfloat162(__PAIR a, __PAIR b) { return {a.x, b.x}; }
__REPLACEABLE __PAIR __highs2bfloat162(__PAIR a, __PAIR b) { return {a.y, b.y}; }

__REPLACEABLE __SCALAR __hfma(__SCALAR a, __SCALAR b, __SCALAR c) { return fmaf(a, b, c); }
__REPLACEABLE __PAIR __hadd2(__PAIR a, __PAIR b) { return {a.x + b.x, a.y + b.y}; }
__REPLACEABLE __PAIR __hsub2(__PAIR a, __PAIR b) { return {a.x - b.x, a.y - b.y}; }
__REPLACEABLE __PAIR __hmul2(__PAIR a, __PAIR b) { return {a.x * b.x, a.y * b.y}; }
__REPLACEABLE __PAIR __hfma2(__PAIR a, __PAIR b, __PAIR c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }

#include "detail/narrow_functions.h"
