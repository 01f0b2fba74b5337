#include "blind_spots.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/profile/conventions.h"

void blind_spots_free(struct blind_spots *spots)
{
    vec_free(&spots->unnamed);
}

static const char *bare_name(const sp_profile *profile, const sp_location *location)
{
    return location->mapping == SP_NONE && location->line_count == 1
               ? sp_profile_function(profile, location->lines[0].function).name
               : "";
}

/* A function without a symbol is called LIBRARY+0xSTART. */
static bool is_unnamed(const sp_profile *profile, const sp_location *location)
{
    if (!location->line_count)
        return true;
    sp_function function = sp_profile_function(profile, location->lines[0].function);
    return !*function.system_name && strstr(function.name, "+0x");
}

bool has_incomplete_stack(const sp_profile *profile, const sp_sample *sample)
{
    if (!sample->depth)
        return true;
    sp_location leaf = sp_profile_location(profile, sample->stack[0]),
                root = sp_profile_location(profile, sample->stack[sample->depth - 1]);
    /* Unnamed code in a system library is common, and is not what users search for. */
    bool is_system = is_system_library(&(struct ownership){0}, mapping_path(profile, leaf.mapping));
    const char *name = bare_name(profile, &leaf), *root_name = bare_name(profile, &root);
    return equal(root_name, FRAME_TRUNCATED) || equal(root_name, FRAME_KERNEL) ||
           equal(root_name, FRAME_UNREAD) || equal(name, FRAME_UNSAMPLED) ||
           equal(name, FRAME_UNKNOWN) || (is_unnamed(profile, &leaf) && !is_system);
}

enum unsampled_cause unsampled_cause_of(const sp_profile *profile, sp_labels_id labels)
{
    const char *name = label_find(profile, labels, LABEL_CAUSE).text;
    for (enum unsampled_cause cause = 0; cause < UNSAMPLED_CAUSE_COUNT; cause++)
        if (equal(name, unsampled_cause_name(cause)))
            return cause;
    return UNSAMPLED_UNEXPLAINED;
}

sp_error *blind_spots_find(const struct stacks *stacks, struct blind_spots *spots)
{
    const sp_profile *profile = stacks->profile;
    TRY(vec_extend_to(&spots->unnamed, sp_profile_mapping_count(profile) + 1));
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        int64_t value = sample.values[stacks->metric];
        /* In a difference, the sides' blind spots do not cancel. */
        if (!sample.depth || (stacks->is_difference && value < 0))
            continue;
        sp_location leaf = selected_location(&stacks->selection, sample.stack[0]),
                    root = selected_location(&stacks->selection, sample.stack[sample.depth - 1]);
        const char *name = bare_name(profile, &leaf);
        spots->truncated += equal(bare_name(profile, &root), FRAME_TRUNCATED) ? value : 0;
        spots->kernel += equal(name, FRAME_KERNEL) ? value : 0;
        bool is_unsampled = equal(name, FRAME_UNSAMPLED);
        /* A filter may have hidden the frame, but the time is still unsampled. */
        enum unsampled_cause cause = is_unsampled || stacks->selection.is_partial
                                         ? unsampled_cause_of(profile, sample.labels)
                                         : UNSAMPLED_UNEXPLAINED;
        if (is_unsampled || cause) {
            spots->unsampled += value;
            spots->unsampled_by_cause[cause] += value;
        }
        if (is_unnamed(profile, &leaf) || equal(name, FRAME_UNKNOWN))
            spots->unnamed.items[(uint32_t)(leaf.mapping + 1)] += value;
    }
    return NULL;
}

bool is_lost_detail(const char *name)
{
    return equal(name, FRAME_UNREAD) || equal(name, FRAME_BELOW_THRESHOLD) ||
           equal(name, FRAME_NOT_DETAILED);
}
