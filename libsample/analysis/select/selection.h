/*
 * The samples and frames of a profile that pass the filters. A selection borrows the profile and
 * never modifies it, so any number can exist at once.
 *
 * Ids of functions, mappings and label sets are the profile's. Locations and samples are
 * renumbered, because those that differ only in hidden frames are merged.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/profile/copy.h"
#include "libsample/profile/timeline.h"

/* Relative to the start of each run, or to the origin of intervals. */
struct time_range {
    int64_t from_us, to_us;
};

#define ALL_TIME ((struct time_range){0, INT64_MAX})

struct selection {
    const sp_profile *profile;
    bool is_partial; /* false for the whole profile; the other fields are then empty */
    bool is_mine;    /* so a sample without a stack has none of the user's code */
    VEC(sp_sample) samples;
    VEC(sp_location) locations;
    id_vec mappings;          /* the distinct ones */
    id_vec functions, labels; /* those in use, in the order of their first use */
    VEC(bool) passes_labels;  /* by label set: whether it passes the label filters */
    id_vec unfocused;         /* the profile's samples that fail `focus` or `show` */
    id_vec of_original;       /* by the profile's sample: its index here, or NO_ID */
    struct arena arena;

    /* Only with a time range: */
    struct time_range range;
    VEC(int64_t) timed_values; /* the part of each of the profile's values that is in range */
    VEC(double) spread_values; /* by metric: how much of that has no timestamp */
};

/* The result needs no freeing. */
static inline struct selection selection_of_all(const sp_profile *profile)
{
    return (struct selection){.profile = profile};
}

void selection_free(struct selection *selection);
/* Reapplies only the label and time filters of `selection`. The result is only for totals. */
MUST_USE sp_error *selection_by_labels(const struct selection *selection, struct selection *wider);

static inline sp_sample selected_sample(const struct selection *selection, size_t index)
{
    return selection->is_partial ? selection->samples.items[index]
                                 : sp_profile_sample(selection->profile, index);
}

/* One of the profile's samples, with its values limited to the time range. */
static inline sp_sample original_sample(const struct selection *selection, size_t index)
{
    sp_sample sample = sp_profile_sample(selection->profile, index);
    if (selection->timed_values.count)
        sample.values = selection->timed_values.items + index * selection->spread_values.count;
    return sample;
}

/* The index in the selection of one of the profile's samples, or NO_ID. */
static inline uint32_t selected_index(const struct selection *selection, size_t source)
{
    return selection->is_partial ? selection->of_original.items[source] : (uint32_t)source;
}

static inline struct time_range selected_range(const struct selection *selection)
{
    return selection->spread_values.count ? selection->range : ALL_TIME;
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

/* The mapping's path; "" for SP_NONE. */
static inline const char *mapping_path(const sp_profile *profile, sp_mapping_id id)
{
    return id == SP_NONE ? "" : sp_profile_mapping(profile, id).file;
}

/* Some of the profile's ids. */
struct id_list {
    const uint32_t *ids; /* NULL for 0 to count - 1 */
    size_t count;
};

static inline uint32_t id_at(struct id_list list, size_t index)
{
    return list.ids ? list.ids[index] : (uint32_t)index;
}

struct id_list selected_mappings(const struct selection *selection);
struct id_list selected_functions(const struct selection *selection);
struct id_list selected_labels(const struct selection *selection);

/* Like copy_sample(), for a selected sample. `copier` must read the selection's profile. */
MUST_USE sp_error *selection_copy_sample(const struct selection *selection, struct copier *copier,
                                         sp_sample sample);
