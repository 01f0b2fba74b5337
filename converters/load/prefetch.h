/* Loads the next inputs on other threads while the caller processes the current one. */
#pragma once

#include "read.h"

#include <pthread.h>

enum { MAX_AHEAD = 4 }; /* each one holds a whole profile in memory */

struct pending_load {
    const char *path;
    const struct read_options *options;
    pthread_t thread;
    bool has_thread;
    sp_profile *profile;
    sp_error *error;
};

/* Set `paths` and `options`, and zero the rest. */
struct prefetch {
    const string_vec *paths;
    const struct read_options *options;
    size_t taken, started;
    struct pending_load ring[MAX_AHEAD + 1];
};

/* Returns the profiles in the order of their paths. */
MUST_USE sp_error *prefetch_next(struct prefetch *prefetch, sp_profile **profile);
void prefetch_free(struct prefetch *prefetch);
