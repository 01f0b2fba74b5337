/* A filter on labels: [KEY=]REGEX[,REGEX]... or [KEY=]RANGE, such as "bytes=4kb:". */
#pragma once

#include "warnings.h"

/* Sets `matches` for each of the profile's label sets. Warns, with `cause`, if none matches. */
MUST_USE sp_error *label_filter_apply(const char *text, const char *cause,
                                      const sp_profile *profile, struct warnings *warnings,
                                      bool *matches);
