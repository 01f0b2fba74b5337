/* Filters, with pprof's names and meanings. Every view and export works on their result. */
#pragma once

#include "warnings.h"

/* Each pattern may be NULL. */
struct filters {
    const char *focus, *ignore, *hide, *show;
    const char *tag_focus, *tag_ignore;
    const char *time;
    bool mine;
};

/* Selects what the profile's own drop_frames and the filters leave. Free it even after an error. */
MUST_USE sp_error *filters_apply(const struct filters *filters, const sp_profile *profile,
                                 struct warnings *warnings, struct selection *selection);

/* Who asks for certain threads or functions wants to see them, idle or not. */
static inline bool filters_pick_samples(const struct filters *filters)
{
    return filters->focus || filters->ignore || filters->show || filters->tag_focus ||
           filters->tag_ignore;
}

/* The others only charge a sample to another of its frames. */
static inline bool filters_drop_samples(const struct filters *filters)
{
    return filters_pick_samples(filters) || filters->time;
}

static inline bool filters_are_set(const struct filters *filters)
{
    return filters_drop_samples(filters) || filters->hide || filters->mine;
}
