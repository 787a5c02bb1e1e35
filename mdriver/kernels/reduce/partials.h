// For a kernel whose blocks each leave one partial sum, which partials.py then adds up.
#pragma once

#include "sums.h"

DEVICE void leave_partial_sum(float* partials, float sum) {
    allow_next_launch();
    sum = reduce_across_block<THREADS>(Sums<1>{sum}, SumOp{}).of[0];
    if (thread_index() == 0) partials[block_index()] = sum;
}
