/* The folder of --every. A failed write does not end the recording: the interval waits in memory,
 * and is tried again with the next one. */
#pragma once

#include "destination.h"
#include "folder_cap.h"

struct interval_folder {
    struct destination *destination; /* of the interval in progress */
    struct folder_cap cap;
    char path[PATH_MAX]; /* what the destination was prepared for, or empty */
    VEC(sp_profile *) waiting;
    size_t written, lost;
};

/* Prepares the destination, for checkpoints. */
MUST_USE sp_error *interval_folder_begin(struct interval_folder *folder, int64_t start_unix_ns);
/* Takes the profile, and begins the next interval. */
MUST_USE sp_error *interval_folder_add(struct interval_folder *folder, sp_profile *profile);
/* Writes the last interval. Fails if any was lost. */
MUST_USE sp_error *interval_folder_finish(struct interval_folder *folder, const sp_profile *last);
void interval_folder_free(struct interval_folder *folder);
