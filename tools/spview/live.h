/*
 * Recording for the live view. A child process records, and writes one profile per second to a
 * private folder, so the user interface can never stall the recording.
 */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "tools/common/process.h"

#include <limits.h>

struct live {
    sp_profile *profile; /* everything so far; NULL during the first second */
    pid_t recorder;      /* 0 once it has exited */
    int messages;        /* this process's end of the recorder's message pipe */
    char folder[PATH_MAX];
    unsigned next; /* the number of the next file to write or read */
};

/* `live` must be zeroed. Blocks until the first profile arrives. */
MUST_USE sp_error *live_start(struct live *live, const struct record_options *options,
                              struct warnings *warnings);
/* Appends the newly recorded intervals. If `previous` is not NULL, keeps only the latest interval
 * and moves the old profile to *previous, which the caller must free. */
MUST_USE sp_error *live_update(struct live *live, struct warnings *warnings, sp_profile **previous,
                               bool *has_grown);
void live_free(struct live *live);
