/* Collects the readings of each process's resident size, until they are written. */
#pragma once

#include "libsample/profile/memory_log.h"

struct resident_series {
    uint32_t pid;
    char name[16];
    memory_reading_vec readings; /* on the events' clock */
    size_t written;
};

struct resident_sizes {
    VEC(struct resident_series) list;
    struct int_map of_pid; /* the latest series */
};

MUST_USE sp_error *resident_sizes_add(struct resident_sizes *sizes, uint32_t pid, const char *name,
                                      struct memory_reading reading);
/* Adds the readings since the last write. */
MUST_USE sp_error *resident_sizes_write(struct resident_sizes *sizes, int64_t start_us,
                                        sp_profile *profile, const char *run);
void resident_sizes_rewind(struct resident_sizes *sizes);
void resident_sizes_free(struct resident_sizes *sizes);
