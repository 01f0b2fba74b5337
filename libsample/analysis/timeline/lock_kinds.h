/* Classifies a futex wait, from the waiting stack and the futex word's recorded shape. */
#pragma once

#include "libsample/sample.h"

/* "mutex", "rwlock" and so on; "" for condition variables and barriers, where threads idle. */
const char *lock_kind_of(const sp_profile *profile, const sp_sample *wait);
