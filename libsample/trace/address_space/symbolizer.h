/* Naming sites on a second thread, so that little is left to do when a recording ends. */
#pragma once

#include "site.h"

/* The work on one image. */
struct naming {
    struct image *image;
    site_vec unnamed;
    bool is_busy;
    struct arena frames; /* belongs to whoever set `is_busy` */
};

struct symbolizer {
    struct images *images;
    VEC(struct naming *) of_image; /* the requesting thread's own */
    pthread_t thread;
    bool is_started, has_news;

    /* Under the lock, with the namings of all but JIT code: */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VEC(struct naming *) waiting; /* those with unnamed sites */
    size_t busy_count;
    bool kernel_busy, is_stopping;
    sp_error *error;
};

void symbolizer_init(struct symbolizer *symbolizer, struct images *images);
MUST_USE sp_error *symbolizer_request(struct symbolizer *symbolizer, struct site *site);
/* Requests are gathered until there are many; this ends the wait. */
void symbolizer_wake(struct symbolizer *symbolizer);
/* Returns once every site has its frames, taking a share of the work. */
MUST_USE sp_error *symbolizer_catch_up(struct symbolizer *symbolizer);
void symbolizer_free(struct symbolizer *symbolizer);
