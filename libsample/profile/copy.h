/* Copying one profile into another piece by piece, through sample.h, to change it on the way. */
#pragma once

#include "scoped.h"

#include "libsample/base/vec.h"

struct copier {
    const sp_profile *from;
    sp_profile *to;
    const sp_label *extra_label; /* added to every label set, if given */
    const char *run;             /* replaces the label of the run, if given */
    int64_t delay_us;            /* added to the start of each moment */
    bool drops_inlines;
    id_vec added_flags; /* by mapping, if given */
    id_vec mappings, functions, locations, labels;
    id_vec stack;
    uint32_t last_sample; /* in `to` */
    VEC(sp_line) lines;
};

#define SCOPED_COPIER SCOPED(copier_free) struct copier

/* Copies the mappings. */
MUST_USE sp_error *copier_start(struct copier *copier, const sp_profile *from, sp_profile *to);
void copier_free(struct copier *copier);

/* A new profile with the header and metrics of `from`, and the comments that `keeps`
 * accepts. */
MUST_USE sp_error *copy_outline(const sp_profile *from, bool (*keeps)(const char *comment),
                                sp_profile **to);
MUST_USE sp_error *copy_sources(const sp_profile *from, sp_profile *to);
/* `location` uses the ids of `from`. */
MUST_USE sp_error *copy_location(struct copier *copier, sp_location location, sp_location_id *id);
/* Copies any location that `locations` does not list yet. */
MUST_USE sp_error *copy_sample(struct copier *copier, sp_sample sample);
/* The same for a sample whose stack has the ids of `to` already. */
MUST_USE sp_error *copy_sample_with_stack(struct copier *copier, sp_sample sample);
/* All the samples of `from` that `keeps` accepts, if that is given, with their moments. */
MUST_USE sp_error *copy_timed_samples(struct copier *copier,
                                      bool (*keeps)(const void *context, const sp_sample *sample),
                                      const void *context);
