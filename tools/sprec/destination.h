/*
 * sprec's output files. main.c parses the options, runs libsample/record once per run, and prints
 * the summary; everything that it writes goes through a destination.
 *
 * Before recording, the names are claimed (claim.h). If another recorder has them, the first free
 * one of FILE.2, FILE.3 and so on is used. When the recording starts, an existing FILE becomes
 * FILE.old. Checkpoints go to FILE.partial, which is removed once FILE is complete.
 */
#pragma once

#include "libsample/base/output.h"
#include "libsample/profile/journal.h"

struct destination {
    const char *path;      /* where the profile goes: as it was given, or else `target` */
    char target[PATH_MAX]; /* empty for a device or a FIFO, which get no .old or .partial */
    char old[PATH_MAX], partial[PATH_MAX];
    /* The previous output, whose permissions new files inherit: NULL, or points to `status`. */
    const struct stat *earlier;
    struct stat status;
    int claim;
    bool has_claim;
    struct journal journal;
    bool has_rotated, has_checkpoint, checkpoint_failed;
};

/* Fails if the file could not be written, and changes nothing. */
MUST_USE sp_error *destination_prepare(struct destination *destination, const char *path);
/* Takes a numbered name rather than move an earlier file. */
MUST_USE sp_error *destination_prepare_unused(struct destination *destination, const char *path);
/* Moves an earlier output to FILE.old, once. */
MUST_USE sp_error *destination_rotate(struct destination *destination);
/* An incremental profile is appended to the last checkpoint. Returns whether the next one may be
 * incremental. The first failure is reported, and the recording continues. */
bool destination_checkpoint(struct destination *destination, const sp_profile *profile,
                            bool is_whole);
MUST_USE sp_error *destination_write(struct destination *destination, const sp_profile *profile);
/* Releases the names, so call it after the file's name has been printed. */
void destination_free(struct destination *destination);
