#include "portable.h"

KERNEL(1) delay(u64 ns) {
    for (const u64 end = clock_ns() + ns; clock_ns() < end;) {}
}
