/*
 * Exported pprof must satisfy its strictest readers: libprotobuf, which requires UTF-8, and the
 * stores Pyroscope and Parca, which index a profile by its time and its sample type names.
 */
#pragma once

#include "libsample/profile/scoped.h"

/* Writes a sanitized copy. A comment records the old and new name of each renamed metric. */
MUST_USE sp_error *write_strict_pprof(const sp_profile *profile, const char *path);
/* If *profile has such comments, replaces it with a copy that has the original metric names. */
MUST_USE sp_error *restore_metric_names(sp_profile **profile);
