// HIP's kernel language and a kernel's share of the standard library, on every back end: docs/kernel-language.md.
// These headers are independent of portable.h, and avoid short upper-case names, which users' constants would replace.
#pragma once

#include "detail/atomics.h"
#include "detail/bits.h"
#include "detail/debugging.h"
#include "detail/launchers.h"
#include "detail/math.h"
#include "detail/numeric_limits.h"
#include "detail/threads.h"
#include "detail/utility.h"
#include "detail/vectors.h"
#include "detail/waves.h"
