// __half and __half2.
#pragma once

#include "detail/narrow.h"

struct __half_raw {
    unsigned short x;
};

struct __half {
    unsigned short bits;

    __half() = default;
    __INLINE constexpr __half(__half_raw raw) : bits(raw.x) {}
    __INLINE constexpr operator __half_raw() const { return {bits}; }
#if defined(__CUDACC_RTC__)
    __INLINE __half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
    __INLINE operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
#else
    __INLINE constexpr __half(float value) : bits(__builtin_bit_cast(unsigned short, _Float16(value))) {}
    __INLINE constexpr operator float() const { return __builtin_bit_cast(_Float16, bits); }
#endif
};

struct alignas(4) __half2 {
    __half x, y;

    __half2() = default;
    __INLINE constexpr __half2(__half low, __half high) : x(low), y(high) {}
};

using half = __half;
using half2 = __half2;
#if defined(__CUDACC_RTC__)
#define _Float16 __half  // clang's own type, which AMD's kernels use freely
#endif
template <> inline constexpr bool __narrow::is_scalar<__half> = true;
template <> struct std::numeric_limits<__half> : std::__real_limits<__half, ushort, 11> {};

__INLINE __half __float2half(float value) { return value; }
__REPLACEABLE __half __float2half_rn(float value) { return value; }
__REPLACEABLE __half __double2half(double value) { return __narrow::rounded_to_odd(value); }
__REPLACEABLE __half __int2half_rn(int value) { return float(value); }
__REPLACEABLE __half __uint2half_rn(uint value) { return float(value); }
__REPLACEABLE __half __short2half_rn(short value) { return float(value); }
__REPLACEABLE __half __ushort2half_rn(ushort value) { return float(value); }
__INLINE float __half2float(__half value) { return value; }
__REPLACEABLE int __half2int_rn(__half value) { return __float2int_rn(value); }
__REPLACEABLE int __half2int_rz(__half value) { return __float2int_rz(value); }
__REPLACEABLE ushort __half_as_ushort(__half value) { return value.bits; }
__REPLACEABLE short __half_as_short(__half value) { return value.bits; }
__REPLACEABLE __half __ushort_as_half(ushort bits) { return __half_raw{bits}; }
__REPLACEABLE __half __short_as_half(short bits) { return __half_raw{ushort(bits)}; }

__REPLACEABLE __half2 make_half2(__half low, __half high) { return {low, high}; }
__REPLACEABLE __half2 __halves2half2(__half low, __half high) { return {low, high}; }
__REPLACEABLE __half2 __half2half2(__half both) { return {both, both}; }
__REPLACEABLE __half2 __float2half2_rn(float both) { return {both, both}; }
__INLINE __half2 __floats2half2_rn(float low, float high) { return {low, high}; }
__REPLACEABLE __half2 __float22half2_rn(float2 pair) { return {pair.x, pair.y}; }
__INLINE float2 __half22float2(__half2 pair) { return {pair.x, pair.y}; }
__REPLACEABLE __half __low2half(__half2 pair) { return pair.x; }
__REPLACEABLE __half __high2half(__half2 pair) { return pair.y; }
__REPLACEABLE __half2 __low2half2(__half2 pair) { return {pair.x, pair.x}; }
__REPLACEABLE __half2 __high2half2(__half2 pair) { return {pair.y, pair.y}; }
__REPLACEABLE __half2 __lows2half2(__half2 a, __half2 b) { return {a.x, b.x}; }
__REPLACEABLE __half2 __highs2half2(__half2 a, __half2 b) { return {a.y, b.y}; }

// A GPU has one instruction for each of these.
#if defined(__CUDACC_RTC__)
#define __PACKED(name, op)                                                                                       \
    __REPLACEABLE __half2 __h##name##2(__half2 a, __half2 b) {                                                   \
        uint both;                                                                                               \
        asm(#name ".f16x2 %0, %1, %2;" : "=r"(both) : "r"(std::bit_cast<uint>(a)), "r"(std::bit_cast<uint>(b))); \
        return std::bit_cast<__half2>(both);                                                                     \
    }
__REPLACEABLE __half __hfma(__half a, __half b, __half c) {
    asm("fma.rn.f16 %0, %1, %2, %0;" : "+h"(c.bits) : "h"(a.bits), "h"(b.bits));
    return c;
}
__REPLACEABLE __half2 __hfma2(__half2 a, __half2 b, __half2 c) {
    uint both = std::bit_cast<uint>(c);
    asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(both) : "r"(std::bit_cast<uint>(a)), "r"(std::bit_cast<uint>(b)));
    return std::bit_cast<__half2>(both);
}
#elif defined(__AMDGCN__)
namespace __narrow {
using Packed = _Float16 __attribute__((ext_vector_type(2)));
__INLINE Packed packed(__half2 pair) { return std::bit_cast<Packed>(pair); }
}  // namespace __narrow

#define __PACKED(name, op)                                                         \
    __REPLACEABLE __half2 __h##name##2(__half2 a, __half2 b) {                     \
        return std::bit_cast<__half2>(__narrow::packed(a) op __narrow::packed(b)); \
    }
__REPLACEABLE __half __hfma(__half a, __half b, __half c) {
    return float(__builtin_fmaf16(float(a), float(b), float(c)));
}
__REPLACEABLE __half2 __hfma2(__half2 a, __half2 b, __half2 c) {
    using __narrow::packed;
    return std::bit_cast<__half2>(__builtin_elementwise_fma(packed(a), packed(b), packed(c)));
}
#else
#define __PACKED(name, op) \
    __REPLACEABLE __half2 __h##name##2(__half2 a, __half2 b) { return {a.x op b.x, a.y op b.y}; }
__REPLACEABLE __half __hfma(__half a, __half b, __half c) { return __double2half(double(a) * b + c); }
__REPLACEABLE __half2 __hfma2(__half2 a, __half2 b, __half2 c) {
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}
#endif
__PACKED(add, +) __PACKED(sub, -) __PACKED(mul, *)
#undef __PACKED

#define __SCALAR __half
#define __PAIR __half2
#include "detail/narrow_functions.h"
