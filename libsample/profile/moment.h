#pragma once

#include "libsample/base/vec.h"

typedef VEC(sp_moment) moment_vec;

/* Far beyond any recording, and low enough that sums and products of times stay exact. */
#define MAX_MOMENT_US (INT64_C(1) << 50)

static inline bool moment_is_valid(const sp_moment *moment)
{
    return moment->weight > 0 && moment->start_us >= SP_NO_TIME &&
           moment->start_us <= MAX_MOMENT_US && moment->duration_us >= 0 &&
           moment->duration_us <= MAX_MOMENT_US;
}
