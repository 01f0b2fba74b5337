/*
 * sprec's output file, with FILE.old before it and FILE.partial on the way. While one recorder has
 * these names, another that is given them takes the first free one of FILE.2, FILE.3 and so on.
 */
#pragma once

#include "libsample/base/output.h"
#include "libsample/profile/journal.h"

struct destination {
    const char *path;      /* where the profile goes: as it was given, or else `target` */
    char target[PATH_MAX]; /* empty for a device or a FIFO, which have neither */
    char old[PATH_MAX], partial[PATH_MAX];
    struct stat earlier; /* each file that is written gets its permissions */
    bool has_earlier;
    int claim;
    bool has_claim;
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
/* Lets others have the names, so call it once the user has been told of the file. */
void destination_free(struct destination *destination);
