/*
 * The samples of a profile that a query is about, and the frames of them that it shows. It is an
 * index into the profile, which it borrows and never changes: any number can exist at once.
 *
 * Ids of functions, mappings and label sets are the profile's. Locations and samples have numbers
 * of their own, as those that differ only in what is hidden are one here.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/profile/copy.h"
#include "libsample/profile/timeline.h"

/* From each run's start. */
struct time_range {
    int64_t from_us, to_us;
};

#define ALL_TIME ((struct time_range){0, INT64_MAX})

struct selection {
    const sp_profile *profile;
    bool is_partial; /* if not, it is the whole profile, and all that follows is empty */
    VEC(sp_sample) samples;
    VEC(sp_location) locations;
    id_vec mappings;          /* the distinct ones */
    id_vec functions, labels; /* those in use, in the order of their first use */
    VEC(bool) passes_labels;  /* by label set: whether the filters on labels let it through */
    id_vec missed;            /* the profile's samples that lack a frame that was asked for */
    id_vec of_source;         /* for each of the profile's samples, its number here, or NO_ID */
    struct arena arena;

    /* With a range of time: */
    struct time_range range;
    VEC(int64_t) timed_values; /* the profile's values, as far as they fall in it */
    VEC(double) spread_values; /* by metric: how much of those has no time of its own */
};

#define SCOPED_SELECTION SCOPED(selection_free) struct selection

/* There is nothing to free in it. */
static inline struct selection selection_of_all(const sp_profile *profile)
{
    return (struct selection){.profile = profile};
}

void selection_free(struct selection *selection);
/* The samples with the labels that `selection` asks for, whatever their stacks; only to be
 * totalled. */
MUST_USE sp_error *selection_by_labels(const struct selection *selection, struct selection *wider);

static inline size_t selected_sample_count(const struct selection *selection)
{
    return selection->is_partial ? selection->samples.count
                                 : sp_profile_sample_count(selection->profile);
}

static inline sp_sample selected_sample(const struct selection *selection, size_t index)
{
    return selection->is_partial ? selection->samples.items[index]
                                 : sp_profile_sample(selection->profile, index);
}

/* One of the profile's samples, with the values that it has in the range of time. */
static inline sp_sample source_sample(const struct selection *selection, size_t index)
{
    sp_sample sample = sp_profile_sample(selection->profile, index);
    if (selection->timed_values.count)
        sample.values = selection->timed_values.items + index * selection->spread_values.count;
    return sample;
}

/* The number that one of the profile's samples has here, or NO_ID. */
static inline uint32_t selected_index(const struct selection *selection, size_t source)
{
    return selection->is_partial ? selection->of_source.items[source] : (uint32_t)source;
}

static inline struct time_range selected_range(const struct selection *selection)
{
    return selection->range.to_us ? selection->range : ALL_TIME;
}

static inline size_t selected_location_count(const struct selection *selection)
{
    return selection->is_partial ? selection->locations.count
                                 : sp_profile_location_count(selection->profile);
}

static inline sp_location selected_location(const struct selection *selection, sp_location_id id)
{
    return selection->is_partial ? selection->locations.items[id]
                                 : sp_profile_location(selection->profile, id);
}

/* Some of the profile's ids. */
struct id_list {
    const uint32_t *ids; /* NULL for all from 0 on */
    size_t count;
};

static inline uint32_t id_at(struct id_list list, size_t index)
{
    return list.ids ? list.ids[index] : (uint32_t)index;
}

struct id_list selected_mappings(const struct selection *selection);
struct id_list selected_functions(const struct selection *selection);
struct id_list selected_labels(const struct selection *selection);

/* As copy_sample(), for a sample of the selection; the copier was started on its profile. */
MUST_USE sp_error *selection_copy_sample(const struct selection *selection, struct copier *copier,
                                         sp_sample sample);
