// printf and assert. On AMD both would need ROCm's device libraries to reach the host, so neither prints there.
#pragma once

#include "base.h"

#if defined(__CUDACC_RTC__)
#define __FAIL(condition) __assertfail(condition, __FILE__, __LINE__, __func__, 1)
__REPLACEABLE void abort() { __trap(); }
#else
__REPLACEABLE void __trap() { __builtin_trap(); }
__REPLACEABLE void abort() { __builtin_trap(); }
#endif

#if defined(MDRIVER_HOST_WAVE)
extern "C" int dprintf(int, const char*, ...);
template <class... Values> __INLINE int printf(const char* format, Values... values) {
    return dprintf(2, format, values...);
}
#define __FAIL(condition) executor::fail_assertion(condition, __FILE__, __LINE__)
#elif defined(__AMDGCN__)
template <class... Values> __INLINE int printf(const char*, Values...) { return 0; }
#define __FAIL(condition) __builtin_trap()
#endif

namespace std {
using ::abort;
using ::printf;
}  // namespace std

#include "assertion.h"
