#include "blind_spots.h"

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

enum unseen_cause unseen_cause_of(const sp_profile *profile, sp_labels_id labels)
{
    const char *name = label_find(profile, labels, LABEL_CAUSE).text;
    for (enum unseen_cause cause = 0; name && cause < UNSEEN_CAUSE_COUNT; cause++)
        if (equal(name, unseen_cause_name(cause)))
            return cause;
    return UNSEEN_UNEXPLAINED;
}

sp_error *blind_spots_find(const struct stacks *stacks, struct blind_spots *spots)
{
    const sp_profile *profile = stacks->profile;
    TRY(vec_extend_to(&spots->unnamed, sp_profile_mapping_count(profile) + 1));
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        if (!sample.depth)
            continue;
        int64_t value = sample.values[stacks->metric];
        sp_location leaf = selected_location(&stacks->selection, sample.stack[0]),
                    root = selected_location(&stacks->selection, sample.stack[sample.depth - 1]);
        const char *name = bare_name(profile, &leaf);
        spots->truncated += equal(bare_name(profile, &root), FRAME_TRUNCATED) ? value : 0;
        spots->kernel += equal(name, FRAME_KERNEL) ? value : 0;
        bool is_unsampled = equal(name, FRAME_UNSAMPLED);
        /* A filter may have hidden the frame, which makes the time no better known. */
        enum unseen_cause cause = is_unsampled || stacks->selection.is_partial
                                      ? unseen_cause_of(profile, sample.labels)
                                      : UNSEEN_UNEXPLAINED;
        if (is_unsampled || cause) {
            spots->unsampled += value;
            spots->unsampled_by_cause[cause] += value;
        }
        if (is_unnamed(profile, &leaf) || equal(name, FRAME_UNKNOWN))
            spots->unnamed.items[(uint32_t)(leaf.mapping + 1)] += value;
    }
    return NULL;
}
