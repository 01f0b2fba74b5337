/*
 * Atomic output. A regular file is written to a temporary file in the same folder, which
 * output_commit() renames. Standard output ("-"), a device or a FIFO is written in place.
 */
#pragma once

#include "common.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

struct output {
    FILE *stream; /* output_commit() reports any write that failed */
    const char *name;
    char target[PATH_MAX];    /* empty when writing in place */
    char temporary[PATH_MAX]; /* empty while the file has no name */
};

/* If a file is replaced, the new one inherits its permissions. */
MUST_USE sp_error *output_open(struct output *output, const char *path);
/* Like output_open(), but copies the permissions of `reference` unless that is NULL. */
MUST_USE sp_error *output_open_like(struct output *output, const char *path,
                                    const struct stat *reference);
MUST_USE sp_error *output_commit(struct output *output);
/* Does nothing after a commit. */
void output_discard(struct output *output);

/* The file that writing to `path` would replace, after following symbolic links; empty if `path` is
 * written in place. Rejects a link that another user could have planted. */
MUST_USE sp_error *output_target(const char *path, char target[PATH_MAX]);
/* Fails as output_open() would, and changes nothing. */
MUST_USE sp_error *output_check(const char *path);
