/* sprec's output file, with FILE.old before it and FILE.partial on the way. */
#pragma once

#include "libsample/base/output.h"

struct destination {
    const char *path;
    char target[PATH_MAX]; /* empty for a device or a FIFO, which have neither */
    char old[PATH_MAX], partial[PATH_MAX];
    bool has_rotated, has_checkpoint, checkpoint_failed;
};

/* Fails if the file could not be written, and changes nothing. */
MUST_USE sp_error *destination_prepare(struct destination *destination, const char *path);
/* Moves an earlier output to FILE.old, once. */
MUST_USE sp_error *destination_rotate(struct destination *destination);
/* A failure is said, once, and the recording goes on. */
void destination_checkpoint(struct destination *destination, const sp_profile *profile);
MUST_USE sp_error *destination_write(struct destination *destination, const sp_profile *profile);
