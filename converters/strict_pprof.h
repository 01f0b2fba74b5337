/*
 * What leaves as plain pprof must suit its strictest readers: libprotobuf, which wants UTF-8, and
 * the stores Pyroscope and Parca, which file a profile under its time and the names of its types.
 */
#pragma once

#include "libsample/profile/scoped.h"

/* A metric whose name had to change leaves a comment that holds both. */
MUST_USE sp_error *write_strictly(const sp_profile *profile, const char *path);
/* Replaces a profile that has such comments with one whose metrics have their own names again. */
MUST_USE sp_error *restore_metric_names(sp_profile **profile);
