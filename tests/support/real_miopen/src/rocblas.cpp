// librocblas: the products that MIOpen asks for, as plain loops over column-major matrices, summed in double.
#include "device.h"

#include <cstring>

#include <rocblas/rocblas.h>  // last, since its macros upset the standard headers

#define TEXT(number) #number
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

namespace {

constexpr char VERSION[] = DOTTED(ROCBLAS_VERSION_MAJOR, ROCBLAS_VERSION_MINOR, ROCBLAS_VERSION_PATCH) ".simulated";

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

bool known(rocblas_datatype type) { return with_type(type, [](auto) {}); }

double load(const void* data, rocblas_datatype type, int64_t at) {
    double value = 0;
    with_type(type, [&]<class T>(T) { value = static_cast<const T*>(data)[at]; });
    return value;
}

}  // namespace

struct _rocblas_handle { rocblas_atomics_mode atomics = rocblas_atomics_allowed; };

#undef rocblas_gemm_ex
#undef rocblas_gemm_strided_batched_ex

extern "C" {

rocblas_status rocblas_get_version_string_size(size_t* size) { return *size = sizeof VERSION, rocblas_status_success; }
rocblas_status rocblas_get_version_string(char* text, size_t size) {
    if (size < sizeof VERSION) return rocblas_status_invalid_size;
    return memcpy(text, VERSION, sizeof VERSION), rocblas_status_success;
}

const char* rocblas_status_to_string(rocblas_status status) {
    switch (status) {
        case rocblas_status_success: return "rocblas_status_success";
        case rocblas_status_invalid_handle: return "rocblas_status_invalid_handle";
        case rocblas_status_not_implemented: return "rocblas_status_not_implemented";
        case rocblas_status_invalid_size: return "rocblas_status_invalid_size";
        default: return "<undefined rocblas_status value>";
    }
}

rocblas_status rocblas_create_handle(rocblas_handle* handle) {
    return *handle = new _rocblas_handle, rocblas_status_success;
}
rocblas_status rocblas_destroy_handle(rocblas_handle handle) { return delete handle, rocblas_status_success; }
rocblas_status rocblas_set_stream(rocblas_handle, hipStream_t) { return rocblas_status_success; }
rocblas_status rocblas_get_atomics_mode(rocblas_handle handle, rocblas_atomics_mode* mode) {
    return *mode = handle->atomics, rocblas_status_success;
}
rocblas_status rocblas_set_atomics_mode(rocblas_handle handle, rocblas_atomics_mode mode) {
    return handle->atomics = mode, rocblas_status_success;
}

rocblas_status rocblas_gemm_strided_batched_ex(
    rocblas_handle handle, rocblas_operation a_op, rocblas_operation b_op, int m, int n, int k, const void* alpha_at,
    const void* a, rocblas_datatype a_type, int lda, rocblas_stride a_stride,
    const void* b, rocblas_datatype b_type, int ldb, rocblas_stride b_stride, const void* beta_at,
    const void* c, rocblas_datatype c_type, int ldc, rocblas_stride c_stride,
    void* d, rocblas_datatype d_type, int ldd, rocblas_stride d_stride,
    int batches, rocblas_datatype compute_type, rocblas_gemm_algo, int32_t, uint32_t) {
    device::trace("rocblas_gemm");
    if (!handle) return rocblas_status_invalid_handle;
    const bool a_plain = a_op == rocblas_operation_none, b_plain = b_op == rocblas_operation_none;
    if (a_type != b_type || !known(a_type) || !known(c_type) || !known(d_type) || !known(compute_type))
        return rocblas_status_not_implemented;
    if (m < 0 || n < 0 || k < 0 || lda < (a_plain ? m : k) || ldb < (b_plain ? k : n) || ldc < m || ldd < m)
        return rocblas_status_invalid_size;
    const double alpha = load(alpha_at, compute_type, 0), beta = load(beta_at, compute_type, 0);
    const int64_t a_row = a_plain ? 1 : lda, a_step = a_plain ? lda : 1;
    const int64_t b_column = b_plain ? ldb : 1, b_step = b_plain ? 1 : ldb;
    device::enqueue([=] {
        for (int64_t batch = 0; batch < batches; ++batch)
            for (int64_t j = 0; j < n; ++j)
                for (int64_t i = 0; i < m; ++i) {
                    double sum = 0;
                    with_type(a_type, [&]<class T>(T) {
                        const T* row = static_cast<const T*>(a) + batch * a_stride + i * a_row;
                        const T* column = static_cast<const T*>(b) + batch * b_stride + j * b_column;
                        for (int64_t l = 0; l < k; ++l) sum += double(row[l * a_step]) * double(column[l * b_step]);
                    });
                    sum = alpha * sum + (beta ? beta * load(c, c_type, batch * c_stride + j * ldc + i) : 0);
                    with_type(d_type, [&]<class T>(T) { static_cast<T*>(d)[batch * d_stride + j * ldd + i] = T(sum); });
                }
    });
    return rocblas_status_success;
}

rocblas_status rocblas_gemm_ex(
    rocblas_handle handle, rocblas_operation a_op, rocblas_operation b_op, int m, int n, int k, const void* alpha,
    const void* a, rocblas_datatype a_type, int lda, const void* b, rocblas_datatype b_type, int ldb, const void* beta,
    const void* c, rocblas_datatype c_type, int ldc, void* d, rocblas_datatype d_type, int ldd,
    rocblas_datatype compute_type, rocblas_gemm_algo algorithm, int32_t solution, uint32_t flags) {
    return rocblas_gemm_strided_batched_ex(
        handle, a_op, b_op, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta,
        c, c_type, ldc, 0, d, d_type, ldd, 0, 1, compute_type, algorithm, solution, flags);
}

// As a product of one row: the transpose of y is that of x times that of op(A).
rocblas_status rocblas_sgemv(
    rocblas_handle handle, rocblas_operation op, int m, int n, const float* alpha, const float* a,
    int lda, const float* x, int x_step, const float* beta, float* y, int y_step) {
    const bool plain = op == rocblas_operation_none;
    const auto type = rocblas_datatype_f32_r;
    return rocblas_gemm_ex(handle, rocblas_operation_none, plain ? rocblas_operation_transpose : rocblas_operation_none,
                           1, plain ? m : n, plain ? n : m, alpha, x, type, x_step, a, type, lda, beta,
                           y, type, y_step, y, type, y_step, type, rocblas_gemm_algo_standard, 0, 0);
}

rocblas_status rocblas_gemm_ex3() { return rocblas_status_not_implemented; }  // fp8
rocblas_status rocblas_gemm_strided_batched_ex3() { return rocblas_status_not_implemented; }
}
