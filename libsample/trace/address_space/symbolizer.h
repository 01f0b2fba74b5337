/* Symbolizes sites on a second thread, so that little work remains when a recording ends. */
#pragma once

#include "site.h"

/* The pending sites of one image. */
struct image_job {
    struct image *image;
    site_vec pending;
    bool is_busy;
    struct arena frames;       /* owned by the thread that set `is_busy` */
    struct arena final_frames; /* of JIT code, whose other frames are found again at each write */
};

struct symbolizer {
    struct images *images;
    VEC(struct image_job *) of_image; /* used only by the requesting thread */
    pthread_t thread;
    bool is_started, has_new_requests;

    /* Protected by `lock`, as are all jobs except those of JIT code: */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VEC(struct image_job *) waiting; /* the jobs with pending sites */
    size_t busy_count;
    bool kernel_busy, is_stopping;
    sp_error *error;
};

void symbolizer_init(struct symbolizer *symbolizer, struct images *images);
MUST_USE sp_error *symbolizer_request(struct symbolizer *symbolizer, struct site *site);
/* Requests are batched; this makes the thread start on a partial batch. */
void symbolizer_wake(struct symbolizer *symbolizer);
/* Helps with the work, and returns once every site has its frames. */
MUST_USE sp_error *symbolizer_catch_up(struct symbolizer *symbolizer);
void symbolizer_free(struct symbolizer *symbolizer);
