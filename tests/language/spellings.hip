// Uses all that docs/kernel-language.md lists, and asserts what each should give. It needs 128 threads in each block.
#define MDRIVER_NARROW_RESULTS 1
#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

namespace types {

using namespace std;
enum class Colour : short {};
struct Base { char tag; double value; };
struct Derived : Base {};

static_assert(is_same_v<conditional_t<sizeof(T) == 4, uint32_t, uint16_t>, unsigned>);
static_assert(!is_same<int, const int>::value);
static_assert(is_same_v<decay_t<const int (&)[3]>, const int*> && is_same_v<decay_t<const Base&>, Base>);
static_assert(is_same_v<remove_cv_t<remove_pointer_t<const float*>>, float> && is_same_v<enable_if_t<true>, void>);
static_assert(is_same_v<make_unsigned_t<int64_t>, size_t> && is_same_v<make_signed_t<const uint8_t>, const int8_t>);
static_assert(is_same_v<common_type_t<char, float, long>, float> && is_same_v<underlying_type_t<Colour>, short>);
static_assert(is_integral_v<const bool> && !is_integral_v<float> && is_floating_point_v<T> && !is_arithmetic_v<__half>);
static_assert(is_signed_v<float> && is_unsigned_v<uintptr_t> && !is_unsigned_v<float> && is_pointer_v<int* const>);
static_assert(is_base_of_v<Base, Derived> && is_convertible_v<__half, float> && !is_convertible_v<float, hip_bfloat16>);
static_assert(is_trivially_copyable_v<__half2> && is_enum_v<Colour> && is_lvalue_reference_v<int&> && !is_const_v<int>);
static_assert(conjunction_v<true_type, negation<false_type>> && !disjunction_v<false_type, is_void<int>>);
static_assert(is_same_v<make_index_sequence<3>, index_sequence<0, 1, 2>> && offsetof(Base, value) == 8);
static_assert(is_same_v<decltype(sqrt(2)), double> && is_same_v<decltype(std::pow(2.f, 0.5)), double>);
static_assert(is_same_v<decltype(std::exp(1.f)), float> && is_same_v<decltype(__half() * __half()), __half>);
static_assert(is_same_v<decltype(__half() * 1.f), float> && is_same_v<decltype(__ballot(1)), unsigned long long>);
static_assert(sizeof(float3) == 12 && alignof(float4) == 16 && alignof(char4) == 4 && alignof(double2) == 16);

static_assert(numeric_limits<float>::lowest() == -FLT_MAX && numeric_limits<float>::min() == FLT_MIN);
static_assert(numeric_limits<float>::epsilon() == FLT_EPSILON && FLT_MAX == 3.40282347e38f && INFINITY > FLT_MAX);
static_assert(numeric_limits<double>::max() == DBL_MAX && numeric_limits<double>::epsilon() == DBL_EPSILON);
static_assert(numeric_limits<float>::min_exponent == FLT_MIN_EXP && numeric_limits<double>::digits10 == DBL_DIG);
static_assert(numeric_limits<int>::min() == INT_MIN && numeric_limits<int64_t>::min() == INT64_MIN);
static_assert(numeric_limits<int8_t>::lowest() == -128 && numeric_limits<uint64_t>::max() == SIZE_MAX);
static_assert(numeric_limits<unsigned>::min() == 0 && numeric_limits<const short>::max() == INT16_MAX);
static_assert(std::max({1, 3, 2}) == 3 && std::clamp(9, 0, 4) == 4 && std::bit_cast<uint32_t>(1.f) == 0x3F800000);
constexpr int lanes = warpSize;

}  // namespace types

// Each gets `one` from the launch, so that the compiler cannot work it all out.
__device__ void mathematics(float one) {
    const auto near = [](double a, double b) { return fabs(a - b) < 1e-5; };
    assert(near(tanhf(one), 0.761594156) && near(std::erf(one), 0.842700793));
    assert(near(erfcf(one * M_SQRT1_2), 0.317310508));
    assert(near(powf(-2 * one, 3 * one), -8) && near(exp2f(3 * one), 8) && near(pow(2 * one, -2), 0.25));
    assert(near(std::log(std::exp(1.0 * one)), 1) && near(__powf(2 * one, 0.5f), M_SQRT2));
    assert(near(atan2(one, -1), 3 * M_PI_4));
    assert(near(__fdividef(one, 4), __frcp_rn(4 * one)) && near(__logf(__expf(one)), 1) && near(__sinf(one), sinf(1)));
    assert([=](auto pick) { return pick(one, 2); }(fmaxf) == 2 && std::fma(one, 2, 0.5) == 2.5);
    float sine, cosine, whole;
    int power;
    sincosf(one * M_PI / 6, &sine, &cosine);
    assert(near(sine, 0.5) && near(cosine * cosine, 0.75) && modff(-2.5f * one, &whole) == -0.5f && whole == -2);
    assert(frexpf(12 * one, &power) == 0.75f && power == 4 && ldexpf(one, 3) == 8 && lroundf(2.5f * one) == 3);
    assert(std::isnan(NAN * one) && isinf(one / (one - 1)) && !std::isfinite(HUGE_VALF * one) && signbit(-0.f * one));
    assert(max(NAN * one, 0.f) == 0 && min(one, 2) == 1 && max(size_t(one), 2) == 2 && std::min(one, 2.f) == 1);
    assert(std::abs(-2L * long(one)) == 2 && std::abs(-0.5f * one) == 0.5f && __saturatef(3 * one) == 1);
    assert(__float2int_rn(2.5f * one) == 2 && __float2int_rd(-0.5f * one) == -1);
    assert(__float2int_rz(1e20f * one) == INT_MAX);
    assert(__fadd_rn(__fmul_rn(4097 * one, 4097), -16785408) == 0 && __fmaf_rn(4097 * one, 4097, -16785408) == 1);
}

__device__ void bits(int one) {
    assert(__float_as_uint(one) == 0x3F800000 && __int_as_float(one << 30) == 2 && __double2hiint(one) == 0x3FF00000);
    assert(__longlong_as_double(__double_as_longlong(one)) == 1 && __builtin_bit_cast(int, float(one)) == 0x3F800000);
    assert(__popc(7 * one) == 3 && __popcll(-one) == 64 && __ffs(8 * one) == 4 && __ffsll(one - 1) == 0);
    assert(__clz(one) == 31 && __clz(one - 1) == 32 && __clzll(one) == 63 && __brev(one) == 0x80000000);
    assert(__umulhi(~0u, 4 * one) == 3 && __mulhi(-one, 4) == -1 && __umul64hi(~0ull, 4 * one) == 3);
    assert(__byte_perm(0x33221100 * one, 0x77665544, 0x0527) == 0x00552277 && __mul24(-3 * one, 5) == -15);
    assert(__funnelshift_l(0x80000000, one, 1) == 3 && __funnelshift_r(2, one, 1) == 0x80000001);
    std::array<int, 2> both = {one, 2};
    std::swap(both[0], both[1]);
    std::pair<int, int> copied;
    std::memcpy(&copied.first, both.data(), sizeof(int));
    assert(copied.first == 2 && copied.second == 0 && std::move(both[1]) == 1);
}

__device__ void vectors(float one) {
    float4 a = make_float4(one, 2, 3, 4);
    assert(a + a == 2 * a && a * 0.5f != a && (-a / a).w == -1 && (1 - a).z == -2);
    a *= a, a += 1, a -= {1, 1, 1, 2};
    assert(a == make_float4(1, 4, 9, 15));
    assert((make_float3(one, 2, 3) * 2).z == 6 && (make_double2(one, 2) / 4).y == 0.5);
    assert((make_uchar4(255 * one, 1, 2, 3) + 1).x == 0 && (make_char4(-one, 0, 0, 0) * 2).x == -2);
    assert((make_int2(7 * one, 9) % 4 << 1) == make_int2(6, 2) && (~make_short2(one, 0) & 3).x == 2);
    const dim3 blockDim(3), own = threadIdx;
    assert(blockDim.x * blockDim.z == 3 && own.x == hipThreadIdx_x);
}

// `large` is the first number to which adding 1 makes no difference.
template <class Scalar, class Pair> __device__ void sixteen_bits(float one, float large) {
    Scalar a = one, b = large;
    assert(b + a == large && b + one == large + 1 && -a == -1 && ++a == 2 && a-- == 2 && (a /= 4) == 0.25f);
    assert(__hadd(a, a) == 0.5f && __hfma(a, 8.f, a) == 2.25f && __hmax(a, Scalar(NAN)) == a && __hgt(b, a));
    assert(hexp2(Scalar(3 * one)) == 8 && hsqrt(a) == 0.5f && __habs(-a) == a && __hisnan(__hmax_nan(a, Scalar(NAN))));
    Pair p = {2 * one, 3}, q(Scalar(4), Scalar(-5));
    assert(__hadd2(p, q) == Pair(6, -2) && __hsub2(p, q) == Pair(-2, 8) && __hmul2(p, q) == Pair(8, -15));
    assert(__hfma2(p, q, p) == Pair(10, -12) && __h2div(q, p).x == 2 && __hmax2(p, q) == Pair(4, 3) && p != q);
    p += q * q - p, p /= -q;
    assert(__low2float(p) == -4 && __high2float(p) == 5 && __hlt2(p, q) == Pair(1, 0) && h2exp2(q).x == 16);
    assert(std::numeric_limits<Scalar>::epsilon() * large == 2);
    assert(isinf(float(std::numeric_limits<Scalar>::infinity())));
    assert(__shfl_xor(Pair(float(threadIdx.x), 1), 1).x == (threadIdx.x ^ 1) && __ldg(&q) == q);
    assert(__shfl_down_sync(0xFFFFFFFF, a, 1u) == a && __shfl_sync(~0ull, q, 3, 4) == q);

    __shared__ Scalar total;
    __shared__ Pair totals;
    if (threadIdx.x == 0) total = 0, totals = {0, 0};
    __syncthreads();
    if (threadIdx.x < 100) atomicAdd(&total, Scalar(one)), unsafeAtomicAdd(&totals, Pair(one, -2));
    __syncthreads();
    assert(total == 100 && totals == Pair(100, -200));
}

__device__ void conversions(float one) {
    assert(__half22float2(__floats2half2_rn(one, 2)) == make_float2(1, 2) && __half_as_ushort(one) == 0x3C00);
    assert(__bfloat1622float2(__float22bfloat162_rn({one, 2})).y == 2 && __bfloat16_as_ushort(one) == 0x3F80);
    assert(__double2half(2049.0000001 * one) == 2050 && __hfma(__half(3 * one), __half(683), __half(1e-6f)) == 2050);
    assert(std::numeric_limits<__half>::lowest() == -65504 && __half_raw(__half(one)).x == 0x3C00);
    assert(_Float16(3 * one) * _Float16(0.5f) == 1.5f);
    hip_bfloat16 older(256 * one);
    older += hip_bfloat16(one);
    assert(older == 256 && (older * older).data == 0x4780);
}

__device__ void waves() {
    const int thread = threadIdx.x, lane = thread % warpSize;
    const unsigned long long all = ~0ull >> (64 - warpSize);
    assert(__ballot(lane % 2) == (0xAAAAAAAAAAAAAAAA & all) && __lane_id() == lane);
    assert(__any(lane == 3) && !__any(lane < 0) && __all(lane >= 0) && !__all(lane != 3));
    assert(__ballot_sync(all, lane < 2) == 3 && __any_sync(all, lane == 3) && !__all_sync(all, lane));
    assert(__shfl_sync(all, lane, 5) == 5 && __shfl_xor_sync(all, 1.0 * lane, 2) == (lane ^ 2));
    assert(__shfl_down_sync(all, lane, 1, 8) == lane + (lane % 8 < 7));
    assert(__shfl_up_sync(all, lane, 1) == max(lane - 1, 0));
    if (lane < 4) {
        assert(__ballot_sync(0xF, lane != 1) == 0xD && __shfl_xor_sync(0xF, lane, 1) == (lane ^ 1));
        __syncwarp(0xF);
    }
    if (lane >= 16) assert(__shfl(lane, 1, 16) == lane / 16 * 16 + 1);
    __syncwarp();
    assert(__syncthreads_count(thread % 4 == 0) == 32 && __syncthreads_or(thread == 70) && !__syncthreads_and(thread));
    assert(__syncthreads_and(1) && !__syncthreads_or(0));
    if (lane >= 8) return;
    assert(__activemask() == 0xFF && __all(lane < 8));
}

__device__ void groups() {
    namespace cg = cooperative_groups;
    const cg::thread_block block = cg::this_thread_block();
    const cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
    assert(tile.meta_group_size() == 16 && tile.meta_group_rank() * tile.size() + tile.thread_rank() == threadIdx.x);
    if (tile.meta_group_rank() % 2) {
        assert(tile.ballot(tile.thread_rank() < 2) == 3 && tile.any(tile.thread_rank()));
        assert(!tile.all(tile.thread_rank()));
        assert(tile.shfl(block.thread_rank(), 7) == (threadIdx.x | 7));
        assert(tile.shfl_down(tile.thread_rank(), 4) == (tile.thread_rank() | 4));
        tile.sync();
    }
    cg::sync(block);
}

template <class Value> __device__ void atomics() {
    __shared__ Value values[9];
    const Value thread = threadIdx.x;
    if (threadIdx.x < 9) values[threadIdx.x] = 7;
    __syncthreads();
    atomicAdd(values, 1), atomicSub(values + 1, Value(0)), atomicMax(values + 2, thread);
    atomicMin(values + 3, thread + 2);
    if (thread == 9) assert(atomicExch(values + 4, thread) == 7 && atomicSub(values + 1, Value(3)) == 7);
    const int winners = __syncthreads_count(atomicCAS(values + 5, Value(7), thread + 8) == 7);
    if constexpr (std::is_integral_v<Value>) {
        atomicAnd(values + 6, thread | 2), atomicOr(values + 7, thread), atomicXor(values + 8, Value(thread == 0));
        __syncthreads();
        assert(values[6] == 2 && values[7] == 127 && values[8] == 6);
    } else {
        unsafeAtomicAdd(values + 6, 0.5f), atomicMin(values + 7, -thread), atomicAdd_block(values + 8, Value(1));
        __threadfence_block(), __syncthreads();
        assert(values[6] == 71 && values[7] == -127 && values[8] == 135);
    }
    assert(values[0] == 135 && values[1] == 4 && values[2] == 127 && values[3] == 2 && values[4] == 9 && winners == 1);
}

__device__ void counters() {
    __shared__ unsigned up, down;
    if (threadIdx.x == 0) up = down = 0;
    __syncthreads();
    atomicInc(&up, 9), atomicDec(&down, 9);
    __syncthreads();
    assert(up == 8 && down == 2);
}

namespace ops {

template <class Data, int Threads, bool Checks = true>
static __global__ void __launch_bounds__(Threads) copy(const Data* __restrict__ x, Data* y, int count) {
    const int i = blockIdx.x * Threads + threadIdx.x, one = count > 0;
    if (i < count) __stcs(y + i, i % 2 ? __ldg(x + i) : __ldcs(x + i));
    mathematics(one), bits(one), vectors(one), conversions(one), counters(), groups();
    sixteen_bits<__half, __half2>(one, 2048), sixteen_bits<__hip_bfloat16, __hip_bfloat162>(one, 256);
    atomics<int>(), atomics<unsigned>(), atomics<unsigned long long>(), atomics<size_t>();
    atomics<float>(), atomics<double>();
    waves();
}

}  // namespace ops

__host__ hipError_t launch(const float* x, float* y, int count, hipStream_t stream) {
    const dim3 gridDim((count + 127) / 128);
    hipLaunchKernelGGL(HIP_KERNEL_NAME(ops::copy<float, 128>), gridDim, 128, 0, stream, x, y, count);
    if (count < 1000) ops::copy<std::remove_const_t<const float>, 128><<<gridDim, dim3(128),
                                                                         0, stream>>>(x, y, count);
    return hipGetLastError();
}
