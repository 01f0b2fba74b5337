/* Classifies a futex wait, from the waiting stack and the futex word's recorded shape. */
#pragma once

#include "libsample/sample.h"

#include <stdbool.h>

struct lock_kind {
    const char *name;
    bool is_lock; /* false for condition variables and barriers, where threads idle */
};

struct lock_kind lock_kind_of(const sp_profile *profile, const sp_sample *wait);
