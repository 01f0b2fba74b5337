/* Keeps the folder of --every within a size and an age, by removing its oldest intervals. */
#pragma once

#include "libsample/base/arena.h"
#include "libsample/base/vec.h"

struct kept_file {
    int64_t start_ns;
    uint64_t bytes;
    const char *path;
};

/* Set the first three members. A limit of 0 is none. */
struct folder_cap {
    const char *folder;
    uint64_t max_bytes;
    int64_t max_age_ns;

    VEC(struct kept_file) files; /* oldest first; those before `first` are gone */
    size_t first, added;         /* since the folder was listed */
    uint64_t bytes;
    struct arena arena;
};

/* Call after writing an interval. That file and later ones always stay. Failures are warnings. */
void folder_cap_apply(struct folder_cap *cap, const char *written, int64_t now_ns);
void folder_cap_free(struct folder_cap *cap);
