// The one header that knows what machine a kernel is compiled for. Each file in arch/ supplies:
//
//   WAVE                              lanes in a wave (a warp): 32 or 64
//   thread_index(), block_index()     along x; the primitives are for one-dimensional launches
//   barrier()                         all threads of the block; orders shared memory only
//   wave_barrier()                    the same for the lanes of a wave
//   wave_index()                      within the block; the compiler knows that the lanes agree on it
//   shuffle_xor(value, mask)          all lanes of the wave
//   shuffle_xor<MASK>(value)          the same for a power of two, which on AMD is much cheaper
//   shuffle_rotate(value, lanes)      from the lane so many further on, around the wave: a small constant of any sign
//   butterfly_partner, _result        the shuffles of a reduction; see sums.h
//   match_any<BITS>(value)            the lanes whose value, of so many bits, equals this one's; all lanes of the wave
//   count_bits(mask)                  of a u64
//   atomic_add, atomic_max            of a u32 in shared or global memory; they order nothing
//   dynamic_shared()                  the launch's shared memory, aligned to 16 bytes
//   load_relaxed, store_relaxed       a u32, Words2 or Words4 that other blocks see at once; only each word is atomic
//   fence()                           orders this thread's accesses to global memory, as all blocks see them
//   store_whole(address, words)       Words2 or Words4 to global memory, in one access
//   prefetch(address)                 a hint to bring global memory into the L2 cache
//   load_from_host(address)           a word that the host may change at any time
//   pause(), clock_ns(), trap()       for spin loops; the clock's true rate is the host's `Device.clock_speed`
//   exit_thread()                     ends it with no fault; on AMD its wave too, and on the host its launch
//   yield(attempts)                   gives way where blocks share a processor, and is nothing on a GPU
//   allow_next_launch()               programmatic dependent launch: an EarlyLaunch that follows may start once every
//                                     block has called this or ended
//   await_previous_launch()           in an EarlyLaunch: until the one before has ended, and its results are visible
//   GRID_CONSTANT                     marks a kernel's parameter that is read in place, never copied
//   opaque(word)                      hides a value's origin from the optimiser
//   in_vgpr(word)                     the same on AMD alone, where constant offsets would use up the scalar registers
//   keep_order()                      on AMD, keeps the compiler from moving instructions across it
//   reserve_registers()               takes all that a thread may have, where shared memory cannot fill a compute unit
//   together(a, b)                    on AMD, makes the compiler compute two results at the same point
//   half_to_float, floats_to_halves, floats_to_bfloats     rounding to nearest even
//   math::fma, rsqrt, exp, log
//   math::sqrt, abs                   of a float or a double
//   math::max, min                    a NaN loses
//   math::maximum, minimum            a NaN wins
//   math::at_least, at_most           (limit, v); a NaN in v comes through
//   math::exp2, log2, reciprocal      one instruction on a GPU: to about 2^-22, and subnormals count as zero
#pragma once

using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

#if defined(MDRIVER_HOST_WAVE)
#include "arch/host.h"
#include "arch/plain_shuffles.h"
#elif defined(__AMDGCN__)
#include "arch/amd.h"
#include "arch/amd_shuffles.h"
#else
#include "arch/nvidia.h"
#include "arch/plain_shuffles.h"
#endif

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
// On NVIDIA this also limits the registers, so that `resident` blocks fit a compute unit. AMD's compiler is left free.
#define KERNEL_RESIDENT(threads, resident) extern "C" __global__ void RESIDENT_BOUNDS(threads, resident)
// For a function that a constant outside all kernels may call, which clang counts as the host's.
#define CONSTEXPR __host__ DEVICE constexpr
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

DEVICE u32 lane_index() { return thread_index() % WAVE; }

template <class To, class From> DEVICE To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From));
    union { From from; To to; } both = {from};
    return both.to;
}

template <bool First, class A, class B> struct Choice { using Type = A; };
template <class A, class B> struct Choice<false, A, B> { using Type = B; };
template <bool First, class A, class B> using Choose = typename Choice<First, A, B>::Type;

template <class A, class B> constexpr bool SAME = false;
template <class A> constexpr bool SAME<A, A> = true;

// Keeps a value in a vector register, and what depends on it inside its loop. AMD has too few scalar registers for
// all that the compiler would work out from a kernel's strides in advance.
DEVICE u32 per_lane(u32 value) {
    opaque(value);
    return value;
}
DEVICE u64 per_lane(u64 value) { return u64(per_lane(u32(value >> 32))) << 32 | per_lane(u32(value)); }
