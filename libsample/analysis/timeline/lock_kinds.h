/* What a futex is part of, as the recorder saw it, and as the function that waits on it tells. */
#pragma once

#include "libsample/sample.h"

#include <stdbool.h>

struct lock_kind {
    const char *name;
    bool is_lock; /* and not a place where an idle thread waits for work, or for the others */
};

struct lock_kind lock_kind_of(const sp_profile *profile, const sp_sample *wait);
