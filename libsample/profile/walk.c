#include "walk.h"

#include "model.h"

#include "libsample/base/text.h"

sp_header sp_profile_header(const sp_profile *profile)
{
    const struct header_entry *header = &profile->header;
    return (sp_header){
        .time_ns = header->time_ns,
        .duration_ns = header->duration_ns,
        .period = header->period,
        .period_type = profile_string(profile, header->period_type.name),
        .period_unit = profile_string(profile, header->period_type.unit),
        .default_metric = profile_string(profile, header->default_metric),
        .drop_frames = profile_string(profile, header->drop_frames),
        .keep_frames = profile_string(profile, header->keep_frames),
        .doc_url = profile_string(profile, header->doc_url),
    };
}

size_t sp_profile_metric_count(const sp_profile *profile)
{
    return profile->metrics.count;
}

size_t sp_profile_mapping_count(const sp_profile *profile)
{
    return profile->mappings.count;
}

size_t sp_profile_function_count(const sp_profile *profile)
{
    return profile->functions.count;
}

size_t sp_profile_location_count(const sp_profile *profile)
{
    return profile->locations.count;
}

size_t sp_profile_labels_count(const sp_profile *profile)
{
    return profile->label_sets.keys.count;
}

size_t sp_profile_sample_count(const sp_profile *profile)
{
    return profile->samples.count;
}

size_t sp_profile_comment_count(const sp_profile *profile)
{
    return profile->comments.count;
}

size_t sp_profile_source_count(const sp_profile *profile)
{
    return profile->sources.count;
}

sp_metric sp_profile_metric(const sp_profile *profile, size_t index)
{
    const struct metric_entry *entry = &profile->metrics.items[index];
    return (sp_metric){profile_string(profile, entry->name), profile_string(profile, entry->unit)};
}

sp_mapping sp_profile_mapping(const sp_profile *profile, sp_mapping_id id)
{
    const struct mapping_entry *entry = &profile->mappings.items[id];
    return (sp_mapping){entry->start,
                        entry->limit,
                        entry->offset,
                        profile_string(profile, entry->file),
                        profile_string(profile, entry->build_id),
                        (uint32_t)entry->flags};
}

sp_function sp_profile_function(const sp_profile *profile, sp_function_id id)
{
    const struct function_entry *entry = &profile->functions.items[id];
    return (sp_function){profile_string(profile, entry->name),
                         profile_string(profile, entry->system_name),
                         profile_string(profile, entry->file), entry->start_line};
}

size_t profile_string_count(const sp_profile *profile)
{
    return profile->strings.keys.count;
}

struct name_ids profile_function_names(const sp_profile *profile, sp_function_id id)
{
    const struct function_entry *entry = &profile->functions.items[id];
    return (struct name_ids){entry->name, entry->system_name};
}

sp_location sp_profile_location(const sp_profile *profile, sp_location_id id)
{
    const struct location_entry *entry = &profile->locations.items[id];
    return (sp_location){entry->mapping, entry->address, entry->lines, entry->line_count,
                         entry->folded};
}

sp_sample sp_profile_sample(const sp_profile *profile, size_t index)
{
    const struct sample_entry *entry = &profile->samples.items[index];
    return (sp_sample){entry->stack, entry->depth, profile_values(profile, index), entry->labels};
}

const char *sp_profile_comment(const sp_profile *profile, size_t index)
{
    return profile_string(profile, profile->comments.items[index]);
}

sp_source sp_profile_source(const sp_profile *profile, size_t index)
{
    const struct source_entry *entry = &profile->sources.items[index];
    return (sp_source){interned(&profile->source_strings, entry->file), entry->first_line,
                       interned(&profile->source_strings, entry->text)};
}

size_t sp_labels_size(const sp_profile *profile, sp_labels_id labels)
{
    size_t count;
    profile_labels(profile, labels, &count);
    return count;
}

sp_label sp_labels_get(const sp_profile *profile, sp_labels_id labels, size_t index)
{
    size_t count;
    const struct label_entry *entry = &profile_labels(profile, labels, &count)[index];
    return (sp_label){profile_string(profile, entry->key), profile_string(profile, entry->text),
                      entry->number, profile_string(profile, entry->unit)};
}

sp_error *sp_profile_find_metric(const sp_profile *profile, const char *name, size_t *index)
{
    size_t count = profile->metrics.count;
    if (!count)
        return error_argument("the profile has no metric");
    const char *wanted = name ? name : profile_string(profile, profile->header.default_metric);
    for (*index = 0; *index < count; ++*index)
        if ((name || *wanted) && equal(sp_profile_metric(profile, *index).name, wanted))
            return NULL;
    *index = count - 1;
    if (!name)
        return NULL;
    SCOPED_TEXT names = {0};
    for (size_t i = 0; i < count; i++)
        text_printf(&names, "%s'%s'", i ? ", " : "", sp_profile_metric(profile, i).name);
    TRY(text_check(&names));
    return error_argument("there is no metric '%s'; the profile has %s", name, text_string(&names));
}

static sp_error *overflow_in(const sp_profile *profile, size_t metric)
{
    return error_limit("the total of '%s' overflows 64 bits",
                       sp_profile_metric(profile, metric).name);
}

sp_error *sp_profile_total(const sp_profile *profile, size_t metric, int64_t *total)
{
    if (metric >= profile->metrics.count)
        return error_argument("there is no metric number %zu", metric);
    *total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        if (__builtin_add_overflow(*total, profile_values(profile, i)[metric], total))
            return overflow_in(profile, metric);
    return NULL;
}

/* If the sum of the magnitudes fits, so does the sum of any subset, and totals need no checks. */
sp_error *sp_profile_validate(const sp_profile *profile)
{
    for (size_t metric = 0; metric < profile->metrics.count; metric++) {
        int64_t sum = 0;
        for (size_t i = 0; i < profile->samples.count; i++) {
            int64_t value = profile_values(profile, i)[metric];
            if (value < 0 ? __builtin_sub_overflow(sum, value, &sum)
                          : __builtin_add_overflow(sum, value, &sum))
                return overflow_in(profile, metric);
        }
    }
    return NULL;
}
