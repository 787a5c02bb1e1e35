// Bit casts, the intrinsics on integers, and loads and stores with hints.
#pragma once

#include "numeric_limits.h"

#if !defined(__CUDACC_RTC__)  // NVRTC has these built in
#define __BIT_CAST(name, to, from) __REPLACEABLE to name(from value) { return __builtin_bit_cast(to, value); }
__BIT_CAST(__float_as_int, int, float) __BIT_CAST(__int_as_float, float, int)
__BIT_CAST(__float_as_uint, uint, float) __BIT_CAST(__uint_as_float, float, uint)
__BIT_CAST(__double_as_longlong, long long, double) __BIT_CAST(__longlong_as_double, double, long long)
#undef __BIT_CAST
__REPLACEABLE int __double2hiint(double value) { return __double_as_longlong(value) >> 32; }
__REPLACEABLE int __double2loint(double value) { return __double_as_longlong(value); }
__REPLACEABLE double __hiloint2double(int high, int low) { return __longlong_as_double(ulong(high) << 32 | uint(low)); }

__REPLACEABLE int __popc(uint bits) { return __builtin_popcount(bits); }
__REPLACEABLE int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
__REPLACEABLE int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
__REPLACEABLE int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
__REPLACEABLE int __ffs(int bits) { return __builtin_ffs(bits); }
__REPLACEABLE int __ffsll(long long bits) { return __builtin_ffsll(bits); }
__REPLACEABLE uint __brev(uint bits) { return __builtin_bitreverse32(bits); }
__REPLACEABLE unsigned long long __brevll(unsigned long long bits) { return __builtin_bitreverse64(bits); }
__REPLACEABLE uint __byte_perm(uint low, uint high, uint selectors) {
    uint picked = 0;
    for (int byte = 0; byte < 4; ++byte)
        picked |= uint(uchar((ulong(high) << 32 | low) >> 8 * (selectors >> 4 * byte & 7))) << 8 * byte;
    return picked;
}
__REPLACEABLE uint __funnelshift_l(uint low, uint high, uint by) { return (ulong(high) << 32 | low) << by % 32 >> 32; }
__REPLACEABLE uint __funnelshift_r(uint low, uint high, uint by) { return (ulong(high) << 32 | low) >> by % 32; }

__REPLACEABLE int __mulhi(int a, int b) { return long(a) * b >> 32; }
__REPLACEABLE uint __umulhi(uint a, uint b) { return ulong(a) * b >> 32; }
__REPLACEABLE long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
__REPLACEABLE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return static_cast<unsigned __int128>(a) * b >> 64;
}
__REPLACEABLE int __mul24(int a, int b) { return long(int(uint(a) << 8) >> 8) * (int(uint(b) << 8) >> 8); }
__REPLACEABLE uint __umul24(uint a, uint b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
#endif

// Accesses with hints for the cache, which are ignored. The empty pack lets NVRTC's own and a user's go first.
#define __LOAD(name) \
    template <class Value, class... None> __INLINE Value name(const Value* from, None...) { return *from; }
#define __STORE(name)                     \
    template <class Value, class... None> \
    __INLINE void name(Value* to, std::type_identity_t<Value> value, None...) { *to = value; }
__LOAD(__ldg) __LOAD(__ldca) __LOAD(__ldcg) __LOAD(__ldcs) __STORE(__stcg) __STORE(__stcs)
#undef __STORE
#undef __LOAD

namespace std {
template <class To, class From> __INLINE constexpr To bit_cast(const From& value) {
    return __builtin_bit_cast(To, value);
}
}  // namespace std
