/* Loading the next inputs on other threads, while the caller works on the current one. */
#pragma once

#include "read.h"

#include <pthread.h>

enum { MOST_AHEAD = 4 };

struct pending_load {
    const char *path;
    const struct read_options *options;
    pthread_t thread;
    bool has_thread;
    sp_profile *profile;
    sp_error *error;
};

/* All zeros, with `paths` and `options` set, is a fresh one. */
struct prefetch {
    const string_vec *paths;
    const struct read_options *options;
    size_t taken, started;
    struct pending_load ring[MOST_AHEAD + 1];
};

#define SCOPED_PREFETCH SCOPED(prefetch_free) struct prefetch

/* The profiles come in the order of their paths. */
MUST_USE sp_error *prefetch_next(struct prefetch *prefetch, sp_profile **profile);
void prefetch_free(struct prefetch *prefetch);
