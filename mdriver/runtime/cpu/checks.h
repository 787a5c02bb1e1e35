// For entry.cpp in a checked build: the functions that clang's sanitizers call before each access.
#pragma once

#include "fiber.h"

#define MDRIVER_UNCHECKED __attribute__((disable_sanitizer_instrumentation, no_sanitize("alignment")))
#define MDRIVER_IN_CALLBACK MDRIVER_UNCHECKED __attribute__((always_inline)) inline  // so it has the same caller
#define MDRIVER_CALLBACK extern "C" MDRIVER_UNCHECKED __attribute__((noinline, used))

namespace executor {

MDRIVER_IN_CALLBACK void check(const void* address, unsigned long size, bool writes) {
    // No fiber runs yet while the parameters are described.
    if (current) current->block->check(*current, (unsigned long)address, size, writes, 0, __builtin_return_address(0));
}

MDRIVER_IN_CALLBACK void check_alignment(const void* address, unsigned alignment) {
    if (alignment > 16) alignment = 16;  // of a GPU's widest access
    if ((unsigned long)address % alignment)
        current->block->check(*current, (unsigned long)address, 0, false, alignment, __builtin_return_address(0));
}

}  // namespace executor

#define MDRIVER_CHECK_SIZE(size)                                                                          \
    MDRIVER_CALLBACK void __asan_load##size##_noabort(void* from) { executor::check(from, size, false); } \
    MDRIVER_CALLBACK void __asan_store##size##_noabort(void* to) { executor::check(to, size, true); }
MDRIVER_CHECK_SIZE(1) MDRIVER_CHECK_SIZE(2) MDRIVER_CHECK_SIZE(4) MDRIVER_CHECK_SIZE(8) MDRIVER_CHECK_SIZE(16)
MDRIVER_CALLBACK void __asan_loadN_noabort(void* from, unsigned long size) { executor::check(from, size, false); }
MDRIVER_CALLBACK void __asan_storeN_noabort(void* to, unsigned long size) { executor::check(to, size, true); }
MDRIVER_CALLBACK void __asan_handle_no_return() {}

MDRIVER_CALLBACK void* __asan_memmove(void* to, const void* from, unsigned long size) {
    executor::check(from, size, false), executor::check(to, size, true);
    return __builtin_memmove(to, from, size);
}
extern "C" void* __asan_memcpy(void*, const void*, unsigned long) __attribute__((alias("__asan_memmove")));
MDRIVER_CALLBACK void* __asan_memset(void* to, int byte, unsigned long size) {
    executor::check(to, size, true);
    return __builtin_memset(to, byte, size);
}

// As clang lays it out.
struct MdriverTypeMismatch {
    const char* file_name;
    unsigned line_number, column_number;
    const void* type_descriptor;
    unsigned char log_alignment;
};

MDRIVER_CALLBACK void __ubsan_handle_type_mismatch_v1(const MdriverTypeMismatch* mismatch, const void* address) {
    executor::check_alignment(address, 1u << mismatch->log_alignment);
}
MDRIVER_CALLBACK void mdriver_check_alignment(const void* address, unsigned alignment) {
    executor::check_alignment(address, alignment);
}
