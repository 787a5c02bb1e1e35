// The arguments of the one kernel behind rocblas.cpp.
#pragma once

#include <rocblas/rocblas.h>

struct Matrix {
    const void* data;
    rocblas_datatype type;
    int64_t row_step, column_step, batch_step;

    int64_t index(int64_t batch, int64_t row, int64_t column) const {
        return batch * batch_step + row * row_step + column * column_step;
    }
};

struct Gemm {
    Matrix a, b, c, d;
    int64_t m, n, k, batches;
    double alpha, beta;
};

template <class Use> bool with_type(rocblas_datatype type, Use use) {
    switch (type) {
        case rocblas_datatype_f16_r: return use(_Float16{}), true;
        case rocblas_datatype_bf16_r: return use(__bf16{}), true;
        case rocblas_datatype_f32_r: return use(float{}), true;
        case rocblas_datatype_f64_r: return use(double{}), true;
        case rocblas_datatype_i8_r: return use(int8_t{}), true;
        case rocblas_datatype_i32_r: return use(int32_t{}), true;
        default: return false;
    }
}

inline double load(const void* data, rocblas_datatype type, int64_t at) {
    double value = 0;
    with_type(type, [&]<class T>(T) { value = static_cast<const T*>(data)[at]; });
    return value;
}
