/* sprec's output file, with FILE.old before it and FILE.partial on the way. */
#pragma once

#include "libsample/base/output.h"
#include "libsample/profile/journal.h"

struct destination {
    const char *path;
    char target[PATH_MAX]; /* empty for a device or a FIFO, which have neither */
    char old[PATH_MAX], partial[PATH_MAX];
    struct journal journal;
    bool has_rotated, has_checkpoint, checkpoint_failed;
};

/* Fails if the file could not be written, and changes nothing. */
MUST_USE sp_error *destination_prepare(struct destination *destination, const char *path);
/* Moves an earlier output to FILE.old, once. */
MUST_USE sp_error *destination_rotate(struct destination *destination);
/*
 * A profile that is not whole adds to the last checkpoint; the result says if the next one may.
 * A failure is said, once, and the recording goes on.
 */
bool destination_checkpoint(struct destination *destination, const sp_profile *profile,
                            bool is_whole);
MUST_USE sp_error *destination_write(struct destination *destination, const sp_profile *profile);
