#pragma once

#include "../hip/hip_runtime.h"

#if defined(__CUDACC_RTC__)
#define offsetof(type, member) size_t(__INTADDR__(&static_cast<type*>(nullptr)->member))
#else
#define offsetof(type, member) __builtin_offsetof(type, member)
#endif
