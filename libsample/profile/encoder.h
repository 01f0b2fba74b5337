/* Encodes the two parts of a profile file, each as a gzip member, into an empty vector. */
#pragma once

#include "libsample/base/input.h"

#include <sys/stat.h>

/* How many entries of each kind are in the file already. */
struct encoded {
    size_t mappings, locations, functions, strings, samples;
    bool has_timeline;
};

/* The header, the metrics and the comments. Their strings are encoded with the entries. */
MUST_USE sp_error *encode_metadata(const sp_profile *profile, byte_vec *member);
/* All samples and added moments, and the other entries that `done` does not cover yet. */
MUST_USE sp_error *encode_entries(const sp_profile *profile, struct encoded *done,
                                  byte_vec *member);
/* Like sp_profile_write(), but copies the permissions of `reference` unless that is NULL. */
MUST_USE sp_error *profile_write_like(const sp_profile *profile, const char *path,
                                      const struct stat *reference);
/* Like sp_profile_write(), but a large profile becomes several gzip members. */
MUST_USE sp_error *profile_write_in_parallel(const sp_profile *profile, const char *path);
