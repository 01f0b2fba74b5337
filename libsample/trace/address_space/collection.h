/*
 * Garbage collection of sites and images, between two profiles. Generated code gets new sites all
 * the time, and each process that has any gets an image, so a service would otherwise grow for
 * ever.
 *
 * The table of sites starts empty again. A site that some stack still needs is copied, with its
 * names, and others are found and symbolized anew when they are next sampled. An image goes once it
 * has neither a site nor a process.
 */
#pragma once

#include "stacks.h"

/* Zero-initialize. */
struct collection {
    bool is_running;
    struct sites old;
    id_vec copies; /* by the old id */
    size_t kept_images;
    int64_t last_at;
};

/* Starts one, if it is due. All sites must have been symbolized. */
MUST_USE sp_error *collection_start(struct collection *collection, struct stack_table *stacks,
                                    int64_t now);
/* Replaces a site's old id by its new one. */
MUST_USE sp_error *collection_keep(struct collection *collection, struct sites *sites,
                                   uint32_t *id);
MUST_USE sp_error *collection_finish(struct collection *collection, struct stack_table *stacks,
                                     const struct processes *processes);
void collection_free(struct collection *collection);
