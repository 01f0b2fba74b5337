#include "write.h"

#include "converters/strict_pprof.h"
#include "libsample/analysis/select/time_range.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/memory_log.h"

#include <math.h>

/* `renamed` maps (original function, row) to the new function. */
static sp_error *rename_function(struct copier *copier, struct int_map *renamed, sp_function_id id,
                                 uint32_t row, const char *name)
{
    uint32_t *copy = &copier->functions.items[id];
    if ((*copy = int_map_get(renamed, id_pair(id, row))) != NO_ID)
        return NULL;
    sp_function function = sp_profile_function(copier->from, id);
    function.name = name;
    TRY(sp_profile_add_function(copier->to, &function, copy));
    return int_map_put(renamed, id_pair(id, row), *copy);
}

/*
 * pprof and profile stores identify a function by name alone. This copies each location whose
 * function shares its name with another, using the row's disambiguated name. Call it before copying
 * samples. With a comparison, `functions` maps frames to its functions.
 */
static sp_error *copy_with_unique_names(struct copier *copier, const struct stacks *stacks,
                                        const struct comparison *comparison,
                                        const id_vec *functions)
{
    SCOPED(int_map_free) struct int_map renamed = {0};
    for (sp_location_id id = 0; id < stacks->no_stack; id++) {
        sp_location location = selected_location(&stacks->selection, id);
        uint32_t first = stacks->first_frame.items[id], end = stacks->first_frame.items[id + 1];
        bool is_renamed = false;
        for (uint32_t frame = first; location.line_count && frame < end; frame++) {
            uint32_t at = comparison ? functions->items[frame] : stacks->frames.items[frame].row;
            const struct row *row =
                comparison ? &comparison->functions.items[at].row : &stacks->rows.items[at];
            if (!row->plain_name)
                continue;
            is_renamed = true;
            /* The frames may omit the inlined lines, which come first, so index from the end. */
            const sp_line *line = &location.lines[location.line_count - (end - frame)];
            TRY(rename_function(copier, &renamed, line->function, at, row->name));
        }
        if (is_renamed)
            TRY(copy_location(copier, location, &copier->locations.items[id]));
    }
    return NULL;
}

/* pprof reports the total relative to the duration, so the duration must match the range. */
static void narrow_to_range(sp_header *header, struct time_range range)
{
    int64_t length_us = header->duration_ns / NS_PER_US;
    if (length_us <= 0 || (range.from_us == 0 && range.to_us >= length_us))
        return;
    int64_t from_us = MIN(range.from_us, length_us);
    header->duration_ns = (MIN(range.to_us, length_us) - from_us) * NS_PER_US;
    header->time_ns += MIN(from_us * NS_PER_US, INT64_MAX - header->time_ns);
}

/* Intervals may have gaps, and overlap. */
static sp_error *place_on_clock(const struct stacks *stacks, sp_header *header)
{
    SCOPED(intervals_free) struct intervals intervals = {0};
    struct time_range range = selected_range(&stacks->selection);
    TRY(intervals_find(stacks->profile, &intervals));
    struct clock_range clock = time_range_on_clock(range, intervals.origin_ns);
    struct coverage coverage = intervals_cover(&intervals, clock.from_ns, clock.to_ns);
    if (!coverage.covered_ns) {
        narrow_to_range(header, range);
        return NULL;
    }
    header->time_ns = coverage.start_ns;
    header->duration_ns = coverage.covered_ns;
    return NULL;
}

/* Without a timeline, only the header tells the time. */
static bool is_timeless(const char *comment)
{
    return !starts_with(comment, INTERVAL_COMMENT) && !starts_with(comment, MEMORY_COMMENT) &&
           !starts_with(comment, INCIDENT_COMMENT);
}

sp_error *pprof_header_of(const struct stacks *stacks, int64_t written_ns, sp_header *header)
{
    *header = sp_profile_header(stacks->profile);
    header->default_metric = stacks->type.name;
    if (header->time_ns <= 0)
        header->time_ns = written_ns - MIN(MAX(header->duration_ns, 0), written_ns);
    if (!*header->period_type) {
        header->period_type = stacks->type.name;
        header->period_unit = stacks->type.unit;
        header->period = llround(fmin(stacks->mean_weight, 0x1p62));
    }
    return place_on_clock(stacks, header);
}

sp_error *write_pprof(const struct stacks *stacks, bool no_inlines, int64_t written_ns,
                      const char *path)
{
    SCOPED_PROFILE *plain = NULL;
    SCOPED(copier_free) struct copier copier = {.drops_inlines = no_inlines};
    sp_header header;
    TRY(pprof_header_of(stacks, written_ns, &header));
    TRY(copy_metadata(stacks->profile, is_timeless, &plain));
    TRY(sp_profile_set_header(plain, &header));
    TRY(copier_start(&copier, stacks->profile, plain));
    TRY(copy_with_unique_names(&copier, stacks, NULL, NULL));
    for (size_t i = 0; i < stacks->sample_count; i++)
        TRY(selection_copy_sample(&stacks->selection, &copier,
                                  selected_sample(&stacks->selection, i)));
    return write_strict_pprof(plain, path);
}

sp_error *write_pprof_comparison(const struct comparison *comparison, const string_vec *comments,
                                 const char *path)
{
    static const sp_label base_label = {.key = LABEL_BASE, .text = "true"};
    SCOPED_PROFILE *profile = NULL;
    TRY(sp_profile_new(&profile));
    TRY(sp_profile_add_metric(profile, comparison->metric.name, comparison->metric.unit));
    TRY(sp_profile_set_header(profile, &(sp_header){.default_metric = comparison->metric.name}));
    vec_each (comment, comments)
        TRY(sp_profile_add_comment(profile, *comment));
    each_profile (entry, comparison) {
        SCOPED(copier_free)
        struct copier copier = {.extra_label = side == BASE ? &base_label : NULL};
        TRY(copier_start(&copier, entry->profile, profile));
        TRY(copy_with_unique_names(&copier, &entry->stacks, comparison, &entry->functions));
        /* Round the running sum, not each value, so that small values do not all round to zero. */
        double sum = 0;
        for (size_t i = 0; i < entry->stacks.sample_count; i++) {
            sp_sample sample = selected_sample(&entry->stacks.selection, i);
            double before = round(sum);
            sum += (side == BASE ? -1 : 1) * cost_per_run(comparison, side, entry, &sample);
            if (fabs(sum) >= 0x1p62)
                return error_limit("a sum overflows 64 bits");
            sample.values = &(int64_t){(int64_t)(round(sum) - before)};
            TRY(selection_copy_sample(&entry->stacks.selection, &copier, sample));
        }
    }
    return write_strict_pprof(profile, path);
}
