#include "intervals.h"

#include "libsample/base/text.h"

#define SPAN_COMMENT INTERVAL_COMMENT "="

void intervals_free(struct intervals *intervals)
{
    vec_free(&intervals->list);
    interner_free(&intervals->runs);
}

/* The prefix, then "START DURATION REST". Returns the rest, or NULL for any other comment. */
static const char *parse_span(const char *comment, const char *prefix, struct clock_span *span)
{
    uint64_t start, duration;
    if (*comment != '#' || !starts_with(comment, prefix))
        return NULL;
    const char *at = comment + strlen(prefix);
    if (!parse_decimal(&at, &start) || *at++ != ' ' || !parse_decimal(&at, &duration) ||
        *at++ != ' ' || !start || start > INT64_MAX || duration > INT64_MAX - start)
        return NULL;
    *span = (struct clock_span){(int64_t)start, .end_ns = (int64_t)(start + duration)};
    return at;
}

sp_error *interval_add(sp_profile *profile, const char *run, int64_t start_ns, int64_t end_ns)
{
    return comment_add(profile, SPAN_COMMENT "%" PRId64 " %" PRId64 " %s", start_ns,
                       end_ns - start_ns, run);
}

sp_error *incident_add(sp_profile *profile, const char *code, const char *message)
{
    sp_header header = sp_profile_header(profile);
    return comment_add(profile, INCIDENT_COMMENT "%" PRId64 " %" PRId64 " %s %s", header.time_ns,
                       header.duration_ns, code, message);
}

bool incident_parse(const char *comment, struct incident *incident)
{
    struct clock_span span;
    const char *code = parse_span(comment, INCIDENT_COMMENT, &span),
               *space = code ? strchr(code, ' ') : NULL;
    if (space)
        *incident = (struct incident){span.start_ns, span.end_ns, code, space + 1};
    return space != NULL;
}

bool is_one_interval(const sp_profile *profile)
{
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (equal(sp_profile_comment(profile, i), INTERVAL_COMMENT))
            return true;
    return false;
}

size_t count_intervals(const sp_profile *profile)
{
    size_t count = 0;
    struct clock_span span;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        count += parse_span(sp_profile_comment(profile, i), SPAN_COMMENT, &span) &&
                 span.end_ns > span.start_ns;
    return count ?: is_one_interval(profile);
}

static sp_error *add_only_run(const sp_profile *profile, struct intervals *intervals)
{
    SCOPED(runs_free) struct runs runs = {0};
    sp_header header = sp_profile_header(profile);
    struct clock_span span = {.start_ns = header.time_ns};
    if (header.time_ns <= 0 || header.duration_ns <= 0 ||
        __builtin_add_overflow(header.time_ns, header.duration_ns, &span.end_ns))
        return NULL;
    TRY(runs_find(profile, &runs));
    if (runs_total(&runs) != 1)
        return NULL;
    TRY(intern_string(&intervals->runs, interned(&runs.names, 0), &span.run));
    intervals->origin_ns = span.start_ns;
    return vec_push(&intervals->list, span);
}

static int compare_spans(const void *left, const void *right)
{
    const struct clock_span *a = left, *b = right;
    return 4 * COMPARE(a->start_ns, b->start_ns) + 2 * COMPARE(a->end_ns, b->end_ns) +
           COMPARE(a->run, b->run);
}

sp_error *intervals_find(const sp_profile *profile, struct intervals *intervals)
{
    int64_t first_ns = INT64_MAX;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        struct clock_span span;
        const char *run = parse_span(sp_profile_comment(profile, i), SPAN_COMMENT, &span);
        if (!run)
            continue;
        first_ns = MIN(first_ns, span.start_ns);
        if (span.end_ns == span.start_ns)
            continue;
        TRY(intern_string(&intervals->runs, run, &span.run));
        TRY(vec_push(&intervals->list, span));
    }
    if (!intervals->list.count)
        return is_one_interval(profile) ? add_only_run(profile, intervals) : NULL;
    vec_sort(&intervals->list, compare_spans);
    intervals->origin_ns = origin_for(first_ns);
    return NULL;
}

sp_error *intervals_find_or_run(const sp_profile *profile, struct intervals *intervals)
{
    TRY(intervals_find(profile, intervals));
    return intervals->list.count ? NULL : add_only_run(profile, intervals);
}

sp_error *mark_as_interval(sp_profile *profile)
{
    SCOPED(intervals_free) struct intervals only = {0};
    if (!count_intervals(profile))
        TRY(add_only_run(profile, &only));
    return only.list.count ? sp_profile_add_comment(profile, INTERVAL_COMMENT) : NULL;
}

struct coverage intervals_cover(const struct intervals *intervals, int64_t from_ns, int64_t to_ns)
{
    struct coverage coverage = {0};
    vec_each (span, &intervals->list) {
        int64_t start = MAX(span->start_ns, MAX(from_ns, coverage.end_ns)),
                end = MIN(span->end_ns, to_ns);
        if (start < end)
            coverage = (struct coverage){coverage.start_ns ?: start, end,
                                         coverage.covered_ns + end - start};
    }
    return coverage;
}

sp_error *runs_join_intervals(const sp_profile *profile, struct runs *runs)
{
    SCOPED(intervals_free) struct intervals intervals = {0};
    TRY(intervals_find(profile, &intervals));
    vec_each (name, &runs->names.keys)
        if (!intervals_have_run(&intervals, name->data))
            return NULL;
    vec_each (run, &runs->of_labels)
        *run = 0;
    runs->counts.count = runs->facts.count = 1;
    runs->counts.items[0] = 1;
    runs->facts.items[0] = facts_of_profile(profile);
    return NULL;
}
