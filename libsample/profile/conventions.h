/* What this toolchain puts on top of pprof's format (specs/format.md): named frames and labels. */
#pragma once

#include "scoped.h"

#define FORMAT_COMMENT "sp.format=1"

#define FRAME_TRUNCATED "[truncated]"
#define FRAME_KERNEL "[kernel]"
#define FRAME_UNSAMPLED "[unsampled]"
#define FRAME_UNKNOWN "[unknown]"

/* In a difference between profiles, "true" on the samples of the base, which are negative. */
#define LABEL_BASE "pprof::base"

/* The first label with this key; its `key` is NULL if there is none. */
sp_label label_find(const sp_profile *profile, sp_labels_id labels, const char *key);

/* Starts a profile of this toolchain's own: the format comment and the `samples` metric. */
MUST_USE sp_error *profile_begin(sp_profile **profile);
/* A location that is only a name, such as [truncated]. */
MUST_USE sp_error *profile_add_named_location(sp_profile *profile, const char *name,
                                              sp_location_id *id);
