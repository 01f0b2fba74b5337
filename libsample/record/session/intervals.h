/* Concatenates the profiles of consecutive intervals into one longer run. */
#pragma once

#include "libsample/base/common.h"

/* `next` must be from the same recording and start where `whole` ends. Not for heap metrics. */
MUST_USE sp_error *interval_append(sp_profile *whole, const sp_profile *next);
