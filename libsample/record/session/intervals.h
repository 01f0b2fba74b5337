/* Joining the profiles of adjoining intervals into that of one longer run. */
#pragma once

#include "libsample/base/common.h"

/* `next` is of the same recording, and starts where `whole` ends. Not for a heap's metrics. */
MUST_USE sp_error *interval_append(sp_profile *whole, const sp_profile *next);
