// Atomics on global and shared memory. As in HIP they are relaxed, and the whole device sees them.
#pragma once

#include "bits.h"

namespace __atomics {

template <class Value> using Same = std::type_identity_t<Value>;  // an operand converts to the address's type
template <class Value>
using Bits = std::conditional_t<sizeof(Value) == 2, ushort,
                                std::conditional_t<sizeof(Value) == 4, uint, unsigned long long>>;

// Returns the value that it found.
template <class Value> __device__ __forceinline__ Value compare_and_swap(Value* address, Value expected, Value wanted) {
    Bits<Value>*word = reinterpret_cast<Bits<Value>*>(address), found = std::bit_cast<Bits<Value>>(expected);
#if defined(__CUDACC_RTC__)
    found = atomicCAS(word, found, std::bit_cast<Bits<Value>>(wanted));
#else
    __scoped_atomic_compare_exchange_n(word, &found, std::bit_cast<Bits<Value>>(wanted), false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
#endif
    return std::bit_cast<Value>(found);
}

// For what the hardware has no instruction for.
template <class Value, class Change> __device__ __forceinline__ Value update(Value* address, Change change) {
    for (Value old = *address;;) {
        const Value found = compare_and_swap(address, old, Value(change(old)));
        if (std::bit_cast<Bits<Value>>(found) == std::bit_cast<Bits<Value>>(old)) return old;
        old = found;
    }
}

}  // namespace __atomics

#if defined(__CUDACC_RTC__)  // NVRTC has CUDA's, and these are the types that HIP adds
#define __BY_UPDATE(name, type, formula)                                      \
    __REPLACEABLE type name(type* address, type value) {                      \
        return __atomics::update(address, [=](type old) { return formula; }); \
    }
#define __AS_WIDE(name, type, wide) \
    __REPLACEABLE type name(type* address, type value) { return name(reinterpret_cast<wide*>(address), (wide)value); }
#define __OF_REAL(type)                                                                            \
    __BY_UPDATE(atomicMax, type, fmax(old, value)) __BY_UPDATE(atomicMin, type, fmin(old, value))  \
    __REPLACEABLE type atomicSub(type* address, type value) { return atomicAdd(address, -value); } \
    __REPLACEABLE type atomicCAS(type* address, type expected, type wanted) {                      \
        return __atomics::compare_and_swap(address, expected, wanted);                             \
    }
#define __OF_LONG(type, ordered)                                                                      \
    __AS_WIDE(atomicAdd, type, unsigned long long) __AS_WIDE(atomicExch, type, unsigned long long)    \
    __AS_WIDE(atomicAnd, type, unsigned long long) __AS_WIDE(atomicOr, type, unsigned long long)      \
    __AS_WIDE(atomicXor, type, unsigned long long)                                                    \
    __AS_WIDE(atomicMax, type, ordered) __AS_WIDE(atomicMin, type, ordered)                           \
    __REPLACEABLE type atomicSub(type* address, type value) { return atomicAdd(address, 0 - value); } \
    __REPLACEABLE type atomicCAS(type* address, type expected, type wanted) {                         \
        return __atomics::compare_and_swap(address, expected, wanted);                                \
    }
__OF_REAL(float) __OF_REAL(double) __BY_UPDATE(atomicExch, double, value)
__OF_LONG(long, long long) __OF_LONG(long long, long long)
__OF_LONG(ulong, unsigned long long) __OF_LONG(unsigned long long, unsigned long long)
#undef __OF_LONG
#undef __OF_REAL
#undef __AS_WIDE
#undef __BY_UPDATE
#else
#define __ATOMIC(name, builtin)                                                                                  \
    template <class Value> __device__ __forceinline__ Value name(Value* address, __atomics::Same<Value> value) { \
        return __scoped_atomic_##builtin(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);               \
    }
__ATOMIC(atomicAdd, fetch_add) __ATOMIC(atomicSub, fetch_sub)
__ATOMIC(atomicMax, fetch_max) __ATOMIC(atomicMin, fetch_min)
__ATOMIC(atomicAnd, fetch_and) __ATOMIC(atomicOr, fetch_or) __ATOMIC(atomicXor, fetch_xor)
#undef __ATOMIC

template <class Value> __device__ __forceinline__ Value atomicExch(Value* address, __atomics::Same<Value> value) {
    using Bits = __atomics::Bits<Value>;
    return std::bit_cast<Value>(__scoped_atomic_exchange_n(reinterpret_cast<Bits*>(address), std::bit_cast<Bits>(value),
                                                           __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE));
}
template <class Value>
__device__ __forceinline__ Value atomicCAS(Value* address, __atomics::Same<Value> expected,
                                           __atomics::Same<Value> wanted) {
    return __atomics::compare_and_swap(address, expected, wanted);
}

#if defined(__AMDGCN__)
__REPLACEABLE_ON_DEVICE uint atomicInc(uint* address, uint most) {
    return __builtin_amdgcn_atomic_inc32(address, most, __ATOMIC_RELAXED, "agent");
}
__REPLACEABLE_ON_DEVICE uint atomicDec(uint* address, uint most) {
    return __builtin_amdgcn_atomic_dec32(address, most, __ATOMIC_RELAXED, "agent");
}
#else
__REPLACEABLE uint atomicInc(uint* address, uint most) {
    return __atomics::update(address, [=](uint old) { return old >= most ? 0 : old + 1; });
}
__REPLACEABLE uint atomicDec(uint* address, uint most) {
    return __atomics::update(address, [=](uint old) { return old == 0 || old > most ? most : old - 1; });
}
#endif

// A wider scope is always right, and no other device shares these buffers.
#define __SCOPED(name, scope)                                                                           \
    template <class... Operands> __device__ __forceinline__ auto name##_##scope(Operands... operands) { \
        return name(operands...);                                                                       \
    }
#define __SCOPES(name) __SCOPED(name, block) __SCOPED(name, system)
__SCOPES(atomicAdd) __SCOPES(atomicSub) __SCOPES(atomicExch) __SCOPES(atomicCAS) __SCOPES(atomicMax)
__SCOPES(atomicMin) __SCOPES(atomicAnd) __SCOPES(atomicOr) __SCOPES(atomicXor)
#undef __SCOPES
#undef __SCOPED
#endif

// On AMD this permits the hardware's own addition, where atomicAdd may have to loop.
template <class Value> __device__ __forceinline__ Value unsafeAtomicAdd(Value* address, __atomics::Same<Value> value) {
#if defined(__AMDGCN__)
#if __has_cpp_attribute(clang::atomic)
    if constexpr (std::is_floating_point_v<Value>) {
        [[clang::atomic(no_remote_memory, no_fine_grained_memory, ignore_denormal_mode)]] {
            return __scoped_atomic_fetch_add(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
        }
    }
#endif
#endif
    return atomicAdd(address, value);
}
template <class Value> __device__ __forceinline__ Value safeAtomicAdd(Value* address, __atomics::Same<Value> value) {
    return atomicAdd(address, value);
}
