/* Copies one profile into another, entry by entry, so that it can be changed on the way. */
#pragma once

#include "scoped.h"

#include "libsample/base/vec.h"

struct copier {
    const sp_profile *from;
    sp_profile *to;
    const sp_label *extra_label; /* added to every label set, if given */
    bool drops_inlines;
    id_vec added_flags; /* by mapping, if given */
    /* From the ids of `from` to those of `to`; NO_ID until the entry is copied. */
    id_vec mappings, functions, locations, labels;
    id_vec stack;
    uint32_t last_sample; /* its index in `to` */
    VEC(sp_line) lines;
};

/* Copies the mappings. */
MUST_USE sp_error *copier_start(struct copier *copier, const sp_profile *from, sp_profile *to);
void copier_free(struct copier *copier);

/* Creates a profile with the header, metrics and comments of `from`. `filter` may be NULL. */
MUST_USE sp_error *copy_metadata(const sp_profile *from, bool (*filter)(const char *comment),
                                 sp_profile **to);
MUST_USE sp_error *copy_sources(const sp_profile *from, sp_profile *to);
/* `location` uses the ids of `from`. */
MUST_USE sp_error *copy_location(struct copier *copier, sp_location location, sp_location_id *id);
/* Also copies those of its locations and labels that have not been copied yet. */
MUST_USE sp_error *copy_sample(struct copier *copier, sp_sample sample);
/* Copies the samples that `filter` accepts, or all if it is NULL, with their moments. */
MUST_USE sp_error *copy_timed_samples(struct copier *copier,
                                      bool (*filter)(const void *context, const sp_sample *sample),
                                      const void *context);
