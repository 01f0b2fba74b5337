#include "info.h"

#include "labels.h"

#include "libsample/analysis/select/units.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

#include <math.h>
#include <time.h>

/* Adds no row for an empty value. */
PRINTF_LIKE(4)
static sp_error *add_row(struct info *info, const char *key, double number, const char *format, ...)
{
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    TRY(text_check(&text));
    const char *value = arena_string(&info->arena, text_string(&text));
    TRY(allocated(value));
    return *value ? vec_push(&info->rows, (struct info_row){key, value, number, 0}) : NULL;
}

static sp_error *add_date(struct info *info, const sp_profile *profile)
{
    struct tm start;
    char date[64] = "";
    time_t seconds = sp_profile_header(profile).time_ns / NS_PER_S;
    if (seconds && gmtime_r(&seconds, &start))
        strftime(date, sizeof date, "%F %T UTC", &start);
    return add_row(info, "recorded", NAN, "%s", date);
}

static sp_error *add_variants(struct info *info, const sp_profile *profile, enum fact_id id,
                              size_t limit)
{
    SCOPED(interner_free) struct interner values = {0};
    TRY(fact_variants(profile, id, &values));
    size_t listed = MIN(values.keys.count, limit);
    for (size_t i = 0; i < listed; i++) {
        const char *value = interned(&values, i), *rest = value;
        uint64_t number;
        bool is_number = parse_decimal(&rest, &number) && !*rest;
        TRY(add_row(info, fact_kind_of(id)->key, is_number ? (double)number : NAN, "%s", value));
    }
    vec_last(&info->rows)->unlisted += values.keys.count - listed;
    return NULL;
}

static sp_error *add_facts(struct info *info, const struct view *view, size_t variant_limit)
{
    const sp_profile *profile = view->stacks.profile;
    TRY(add_row(info, "runs", (double)view->runs, "%s", format_value((double)view->runs, "").text));
    struct facts facts = facts_of_profile(profile);
    for (enum fact_id id = 0; id < FACT_OTHER; id++) {
        const struct fact_kind *kind = fact_kind_of(id);
        double number = facts.of[id].number;
        if (!facts.of[id].text || id == FACT_RUNS || id == FACT_EXACT)
            continue;
        TRY(kind->rule == FACT_MERGE_EQUAL
                ? add_variants(info, profile, id, variant_limit)
                : add_row(info, kind->key, number, "%s", format_value(number, kind->unit).text));
    }
    struct fact fact;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        const char *comment = sp_profile_comment(profile, i);
        if (!fact_parse(comment, &fact) && *comment != '#' && !equal(comment, FORMAT_COMMENT))
            TRY(add_row(info, "comment", NAN, "%s", comment));
    }
    return NULL;
}

static sp_error *add_metrics(struct info *info, const struct stacks *stacks)
{
    for (size_t column = 0; column < sp_profile_metric_count(stacks->profile); column++) {
        int64_t total = 0;
        for (size_t i = 0; i < stacks->sample_count; i++)
            TRY(add_checked(&total, stacks_sample(stacks, i).values[column]));
        sp_metric metric = sp_profile_metric(stacks->profile, column);
        TRY(add_row(info, "metric", (double)total, "%s: %s%s", metric.name,
                    format_value((double)total, metric.unit).text,
                    column == stacks->metric ? " (shown)" : ""));
    }
    return NULL;
}

static sp_error *add_mappings(struct info *info, const struct selection *selection, size_t limit)
{
    struct id_list mappings = selected_mappings(selection);
    size_t listed = MIN(mappings.count, limit);
    for (size_t i = 0; i < listed; i++) {
        sp_mapping mapping = sp_profile_mapping(selection->profile, id_at(mappings, i));
        const char *symbols = mapping.flags & SP_HAS_LINES       ? "names and lines"
                              : mapping.flags & SP_HAS_FUNCTIONS ? "no lines"
                                                                 : "not symbolized";
        if (*mapping.file)
            TRY(add_row(info, "binary", NAN, "%s (%s%s%s)", mapping.file, symbols,
                        *mapping.build_id ? "; build id " : "", mapping.build_id));
    }
    return listed < mappings.count
               ? add_row(info, "more binaries", NAN, "%s",
                         format_value((double)(mappings.count - listed), "").text)
               : NULL;
}

static sp_error *add_precision(struct info *info, const struct stacks *stacks)
{
    if (stacks->precision == PRECISION_SAMPLED && stacks->raw_samples == 0)
        return add_row(info, "precision", NAN, "none: there are no samples");
    if (stacks->precision != PRECISION_SAMPLED)
        return add_row(info, "precision", NAN, "%s",
                       stacks->precision == PRECISION_EXACT
                           ? "exact counts"
                           : "unknown: the profile does not count its samples");
    return add_row(info, "precision", NAN,
                   "+/- %.1f points for a share of 10%%, +/- %.1f for a share of 50%%",
                   stacks_share_error(stacks, stacks->total / 10, stacks->variance / 10),
                   stacks_share_error(stacks, stacks->total / 2, stacks->variance / 2));
}

sp_error *info_query(const struct view *view, struct info_limits limits, struct info *info)
{
    const struct stacks *stacks = &view->stacks;
    SCOPED_TEXT keys = {0};
    TRY(add_date(info, stacks->profile));
    TRY(add_facts(info, view, limits.variants));
    TRY(add_metrics(info, stacks));
    TRY(list_label_keys(&stacks->selection, &keys));
    TRY(add_row(info, "labels", NAN, "%s", text_string(&keys)));
    TRY(add_mappings(info, &stacks->selection, limits.binaries));
    TRY(add_row(info, "source", NAN, "%s",
                sp_profile_source_count(stacks->profile) ? "embedded" : ""));
    return add_precision(info, stacks);
}

void info_free(struct info *info)
{
    vec_free(&info->rows);
    arena_free(&info->arena);
}
