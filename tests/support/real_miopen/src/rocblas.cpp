// librocblas: the products that MIOpen and mdriver ask for, on column-major matrices. gemm.cpp has their kernel.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "gemm.h"

#include <hip/hip_ext.h>

#define TEXT(number) #number
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

namespace {

constexpr char VERSION[] = DOTTED(ROCBLAS_VERSION_MAJOR, ROCBLAS_VERSION_MINOR, ROCBLAS_VERSION_PATCH) ".simulated";

bool known(rocblas_datatype type) { return with_type(type, [](auto) {}); }

Matrix matrix(const void* data, rocblas_datatype type, int leading, rocblas_stride stride, bool plain = true) {
    return {data, type, plain ? 1 : leading, plain ? leading : 1, stride};
}

hipError_t launch(Gemm call, hipStream_t stream) {
    static const hipFunction_t kernel = [] {
        hipModule_t module;
        hipFunction_t found = nullptr;
        if (!hipModuleLoad(&module, GEMM_MODULE)) (void)hipModuleGetFunction(&found, module, "rocblas_gemm");
        return found;
    }();
    size_t size = sizeof call;
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &call, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    return hipExtModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, extra);
}

}  // namespace

struct _rocblas_handle {
    rocblas_atomics_mode atomics = rocblas_atomics_allowed;
    hipStream_t stream = nullptr;
};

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
        case rocblas_status_internal_error: return "rocblas_status_internal_error";
        default: return "<undefined rocblas_status value>";
    }
}

rocblas_status rocblas_create_handle(rocblas_handle* handle) {
    return *handle = new _rocblas_handle, rocblas_status_success;
}
rocblas_status rocblas_destroy_handle(rocblas_handle handle) { return delete handle, rocblas_status_success; }
rocblas_status rocblas_set_stream(rocblas_handle handle, hipStream_t stream) {
    return handle->stream = stream, rocblas_status_success;
}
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
    if (!handle) return rocblas_status_invalid_handle;
    const bool a_plain = a_op == rocblas_operation_none, b_plain = b_op == rocblas_operation_none;
    if (a_type != b_type || !known(a_type) || !known(c_type) || !known(d_type) || !known(compute_type))
        return rocblas_status_not_implemented;
    if (m < 0 || n < 0 || k < 0 || lda < (a_plain ? m : k) || ldb < (b_plain ? k : n) || ldc < m || ldd < m)
        return rocblas_status_invalid_size;
    const double alpha = load(alpha_at, compute_type, 0), beta = load(beta_at, compute_type, 0);
    if (getenv("REAL_MIOPEN_TRACE"))
        fprintf(stderr, "@ rocblas_gemm %c%c m=%d n=%d k=%d lda=%d ldb=%d ldc=%d batches=%d alpha=%g"
                " beta=%g types=%d,%d\n",
                "TN"[a_plain], "TN"[b_plain], m, n, k, lda, ldb, ldc, batches, alpha, beta, a_type, compute_type);
    const Gemm call = {matrix(a, a_type, lda, a_stride, a_plain), matrix(b, b_type, ldb, b_stride, b_plain),
                       matrix(c, c_type, ldc, c_stride), matrix(d, d_type, ldd, d_stride),
                       m, n, k, batches, alpha, beta};
    return launch(call, handle->stream) ? rocblas_status_internal_error : rocblas_status_success;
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
