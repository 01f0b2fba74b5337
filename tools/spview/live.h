/*
 * Recording running processes while they are shown. A child process records, and leaves a whole
 * profile each second in a private folder, so nothing that the reader does can hold it up.
 */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/record/session/record.h"

#include <limits.h>

struct live {
    sp_profile *profile; /* of all the time so far; NULL before the first second */
    pid_t recorder;      /* 0 once it has ended */
    int messages;        /* from it */
    char folder[PATH_MAX];
    unsigned next;
};

#define SCOPED_LIVE SCOPED(live_free) struct live

/* `live` is all zeros. This waits for the first profile. */
MUST_USE sp_error *live_start(struct live *live, const struct record_options *options,
                              struct warnings *warnings);
/*
 * Adds what has been recorded since, and says whether there was any. With `former`, only the
 * latest second stays: *former gets the profile so far, for the caller to free.
 */
MUST_USE sp_error *live_catch_up(struct live *live, struct warnings *warnings, sp_profile **former,
                                 bool *has_grown);
void live_free(struct live *live);
