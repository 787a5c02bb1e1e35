// What both passes store: alpha * result + beta * old.
//
//   ALGORITHM   as the flag -a has it
//   BLENDS      0 where beta is 0. Else the output is also the row's last input.
#pragma once

#include "../lib/rows/rows.h"

enum Algorithm { FAST, ACCURATE, LOG };

struct Blend {
    float alpha, beta;

    // `scaled` has the factor alpha already, which often costs nothing there.
    template <class AnyRow, class Scaled> DEVICE void write(AnyRow& row, TYPE* output, Scaled scaled) const {
        constexpr u32 OLD = sizeof(row.inputs) / sizeof(Held) - 1;
        row.rematerialise();
        row.write(output, [&](Cell at) {
            return BLENDS ? math::fma(beta, row.inputs[OLD][at], scaled(at)) : scaled(at);
        });
    }
};
