// What a fusion does to a sum before it is written: act(scale (sum + b - mean) / sqrt(variance + eps) + bias).
// All but the activation folds into one multiplication and addition. A plain convolution defines none of these:
//
//   BIASED       whether there is a b
//   NORM         what shares batch norm's parameters
//   ACTIVATION   an ActivationKind
#pragma once

#include "../lib/tiles/sum.h"
#include "activation.h"
#include "divisor.h"
#include "geometry.h"

// The values of NORM. A feature is a channel at one pixel.
#define NONE 0
#define BY_CHANNEL 1  // each kernel folds what it needs
#define BY_FEATURE 2  // fold.hip does, since a tile has as many of them as it has sums

#ifndef NORM
#define NORM NONE
#define BIASED false
#define ACTIVATION IDENTITY
#endif

constexpr bool FUSED = BIASED || NORM != NONE || ACTIVATION != IDENTITY;
constexpr bool HAS_CHANNEL_AFFINES = NORM == BY_CHANNEL || (BIASED && NORM == NONE);

struct alignas(8) Scaling {
    float offset, gain;
    DEVICE float operator()(float sum) const { return math::fma(sum, gain, offset); }
};
struct Shift {
    static constexpr float gain = 1;
    float offset;
    DEVICE float operator()(float sum) const { return BIASED ? sum + offset : sum; }
};
using Affine = Choose<NORM == NONE, Shift, Scaling>;

// A length by which offsets are divided. `narrow` serves while they have 32 bits.
struct Extent {
    u64 value;
    Divisor narrow;

    DEVICE Offset quotient(Offset offset) const { return WIDE ? offset / value : narrow.quotient(offset); }
    DEVICE Offset remainder(Offset offset) const { return offset - quotient(offset) * Offset(value); }
};

// From an offset in the result to its parameters. A packed result pads the `real` channels of each group.
struct Places {
    Extent feature_gap, features, channel_gap, padded, groups;
    u32 real;

    DEVICE Offset feature(Offset offset) const { return features.remainder(feature_gap.quotient(offset)); }
    DEVICE u32 channel(Offset offset) const {
        const Offset index = channel_gap.quotient(offset);
        return groups.remainder(padded.quotient(index)) * real + at_most(real - 1, padded.remainder(index));
    }
};

struct Epilogue {
    const RESULT_T* b;
    const float *scale, *bias, *mean, *variance;
    Affine* of_features;
    Places places;
    float eps;
    Activation<ACTIVATION> activate;

    template <class Folded = Affine> DEVICE Folded fold(u32 channel, Offset statistic) const {
        const float added = BIASED ? float(b[channel]) : 0;
        if constexpr (SAME<Folded, Shift>) return {added};
        else {
            const float gain = scale[statistic] * math::rsqrt(variance[statistic] + eps);
            return {math::fma(added - mean[statistic], gain, bias[statistic]), gain};
        }
    }

    DEVICE Affine of_channel(u32 channel) const { return HAS_CHANNEL_AFFINES ? fold(channel, channel) : Affine{}; }
    DEVICE Affine of_channel_at(Offset offset) const {
        return of_channel(HAS_CHANNEL_AFFINES ? places.channel(offset) : 0);  // unfused, the extents are 0
    }
    DEVICE const Affine* of_feature_at(Offset offset) const { return of_features + places.feature(offset); }

    DEVICE float operator()(float sum, Affine affine) const { return activate(affine(sum)); }

    // Finishes the sum for that offset, in a kernel that holds the affine of its channel.
    template <class Value> DEVICE Value finish(Value sum, Offset offset, Affine of_channel) const {
        if constexpr (!FUSED) return sum;
        else return (*this)(sum, NORM == BY_FEATURE ? *of_feature_at(offset) : of_channel);
    }

    // N sums whose affines are adjacent in memory, and aligned to their size.
    template <u32 N, class Value> DEVICE void finish_run(Value* sums, const Affine* affines) const {
        constexpr u32 AT_ONCE = N < 2 ? N : 2;
        UNROLL for (u32 i = 0; i < N; i += AT_ONCE) {
            const auto loaded = Vector<Affine, AT_ONCE>::load(affines + i);
            UNROLL for (u32 j = 0; j < AT_ONCE; ++j) sums[i + j] = (*this)(sums[i + j], loaded.of[j]);
        }
    }
};
