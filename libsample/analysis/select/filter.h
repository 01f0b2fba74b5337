/* Filters, with pprof's names and meanings. Every view and export works on their result. */
#pragma once

#include "warnings.h"

/* Each pattern may be NULL. */
struct filters {
    const char *focus, *ignore, *hide, *show;
    const char *tag_focus, *tag_ignore;
    const char *time;
    const char *base_time; /* in a comparison, replaces `time` on the base side */
    bool mine;
    double slowest; /* a percentage of the timed calls; 0 for no such filter */
};

/* Applies the profile's drop_frames, then the filters. Free `selection` even after an error. */
MUST_USE sp_error *filters_apply(const struct filters *filters, const sp_profile *profile,
                                 struct warnings *warnings, struct selection *selection);

/* Whether specific threads or functions were requested, which are then shown even if idle. */
static inline bool filters_pick_samples(const struct filters *filters)
{
    return filters->focus || filters->ignore || filters->show || filters->tag_focus ||
           filters->tag_ignore || filters->slowest > 0;
}

/* The other filters only charge a sample to another of its frames. */
static inline bool filters_drop_samples(const struct filters *filters)
{
    return filters_pick_samples(filters) || filters->time || filters->base_time;
}

static inline struct filters filters_of_side(struct filters filters, bool is_base)
{
    filters.time = is_base && filters.base_time ? filters.base_time : filters.time;
    return filters;
}

static inline bool filters_are_set(const struct filters *filters)
{
    return filters_drop_samples(filters) || filters->hide || filters->mine;
}
