// A kernel for one thread: plain loops, summed in double.
#include "gemm.h"

void gemm(const Gemm& call) asm("launch.rocblas_gemm");

void gemm(const Gemm& call) {
    const auto& [a, b, c, d, m, n, k, batches, alpha, beta] = call;
    for (int64_t batch = 0; batch < batches; ++batch)
        for (int64_t j = 0; j < n; ++j)
            for (int64_t i = 0; i < m; ++i) {
                double sum = 0;
                with_type(a.type, [&]<class T>(T) {
                    const T* row = static_cast<const T*>(a.data) + a.index(batch, i, 0);
                    const T* column = static_cast<const T*>(b.data) + b.index(batch, 0, j);
                    for (int64_t l = 0; l < k; ++l)
                        sum += double(row[l * a.column_step]) * double(column[l * b.row_step]);
                });
                sum = alpha * sum + (beta ? beta * load(c.data, c.type, c.index(batch, i, j)) : 0);
                void* result = const_cast<void*>(d.data);
                with_type(d.type, [&]<class T>(T) { static_cast<T*>(result)[d.index(batch, i, j)] = T(sum); });
            }
}
