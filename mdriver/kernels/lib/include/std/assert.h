#include "../hip/hip_runtime.h"
#include "../hip/detail/assertion.h"
