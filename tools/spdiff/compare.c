/* From the two sides' profiles to ranked changes, and the warnings that go with them. */
#include "diff.h"

#include "libsample/analysis/pattern.h"

#include <math.h>

/* A pattern may well miss some runs; it is at fault only if it misses them all. */
static sp_error *filter_sides(struct diff *diff, const struct filters *filters)
{
    SCOPED_WARNINGS misses = {0};
    bool always_misses = true;
    each_profile (entry, &diff->comparison) {
        warnings_free(&misses);
        TRY(filters_apply(filters, &entry->profile, &misses));
        always_misses &= misses.list.count > 0;
    }
    for (size_t i = 0; always_misses && i < misses.list.count; i++)
        TRY(warn_because(&diff->warnings, misses.list.items[i].code, misses.list.items[i].cause,
                         "%s", misses.list.items[i].message));
    return NULL;
}

/* One warning of each kind for each side. */
static sp_error *warn_of_side(struct diff *diff, int side)
{
    SCOPED(interner_free) struct interner codes = {0};
    vec_each (entry, &diff->comparison.sides[side].profiles) {
        SCOPED_WARNINGS own = {0};
        TRY(warn_of_runs(&own, entry->profile));
        TRY(warn_of_samples(&own, &entry->stacks));
        vec_each (warning, &own.list) {
            uint32_t id;
            size_t known = codes.keys.count;
            TRY(intern_string(&codes, warning->code, &id));
            /* The intervals say how much the samples are worth. */
            if (id == known && !equal(warning->code, "few-samples"))
                TRY(warn_because(&diff->warnings, warning->code, warning->cause, "%s: %s",
                                 side == BASE ? "base" : "new", warning->message));
        }
    }
    return NULL;
}

static sp_error *warn_of_method(struct diff *diff)
{
    const struct side *base = &diff->comparison.sides[BASE], *new = &diff->comparison.sides[NEW];
    const struct compared_profile *first = base->profiles.items;
    const char *engines[] = {facts_of_profile(first->profile).of[FACT_ENGINE].text,
                             facts_of_profile(new->profiles.items[0].profile).of[FACT_ENGINE].text};
    if (engines[0] && engines[1] && !equal(engines[0], engines[1]))
        TRY(warn(&diff->warnings, "engines",
                 "the sides were recorded in different ways (%s and %s), which can show as change",
                 engines[0], engines[1]));
    if (MIN(base->shape.groups, new->shape.groups) > 1 ||
        first->stacks.precision == PRECISION_EXACT)
        return NULL;

    if (MAX(base->shape.groups, new->shape.groups) > 1)
        return warn(&diff->warnings, "single-run",
                    "one side has a single run or sum, and is taken to be as noisy as the other");
    return warn(&diff->warnings, "single-run",
                "with one run or sum a side, %s, and run-to-run noise cannot be seen",
                first->stacks.precision == PRECISION_SAMPLED
                    ? "only sampling error is allowed for"
                    : "and no count of samples, every difference is shown");
}

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct change *changes = context, *a = &changes[*(const uint32_t *)left],
                        *b = &changes[*(const uint32_t *)right];
    int order = 4 * COMPARE(a->verdict == VERDICT_NOISE, b->verdict == VERDICT_NOISE) +
                2 * COMPARE(fabs(b->new - b->base), fabs(a->new - a->base)) +
                COMPARE(b->new, a->new);
    return order ? order : COMPARE(a, b);
}

static sp_error *compare_functions(struct diff *diff)
{
    TRY(comparison_judge(&diff->comparison, diff->comparison.functions.count, diff->inclusive,
                         &diff->changes));
    for (uint32_t i = 0; i + 1 < diff->changes.count; i++) {
        const struct change *change = &diff->changes.items[i];
        if (change->base != 0 || change->new != 0)
            TRY(vec_push(&diff->order, i));
        diff->real_count += change->verdict != VERDICT_NOISE;
    }
    vec_sort_with(&diff->order, compare_changes, diff->changes.items);
    return NULL;
}

static sp_error *compare_lines(struct diff *diff, const char *regex,
                               const struct load_options *load)
{
    struct comparison *comparison = &diff->comparison;
    SCOPED_PATTERN pattern = {0};
    TRY(pattern_compile(&pattern, regex));
    for (int side = BASE; side <= NEW; side++)
        diff->lines.sources[side] = (struct sources){
            .profile = comparison->sides[side].profiles.items[0].profile, .paths = &load->sources};
    bool any = false;
    for (uint32_t i = 0; i < comparison->functions.count; i++)
        if (pattern_matches_row(&pattern, &comparison->functions.items[i].row)) {
            any = true;
            TRY(line_match_add(&diff->lines, comparison, i));
        }
    if (!diff->lines.lines.count)
        return any ? error_argument(
                         "what matches '%s' has no line numbers; those come from building with -g",
                         regex)
                   : error_no_match(regex, diff->lines.sources[NEW].profile);
    if (diff->lines.is_inferred)
        TRY(warn(&diff->warnings, "lines-inferred",
                 "the source of one side is gone or has changed, so lines were matched by "
                 "position, cost and callees"));
    TRY(line_match_apply(&diff->lines, comparison));
    TRY(comparison_judge(comparison, diff->lines.lines.count, true, &diff->line_changes));
    return warn_of_sources(&diff->warnings, &diff->lines.sources[NEW]);
}

sp_error *compare_sides(struct diff *diff, const struct view_options *view, const char *source,
                        const struct load_options *load)
{
    SCOPED_VEC(sp_profile *) profiles = {0};
    each_profile (entry, &diff->comparison)
        TRY(vec_push(&profiles, entry->profile));
    TRY(warn_of_unused_binaries(&diff->warnings, load, profiles.items, profiles.count));
    TRY(filter_sides(diff, &view->filters));
    TRY(comparison_prepare(&diff->comparison, view->stacks, &diff->warnings));
    TRY(warn_of_side(diff, BASE));
    TRY(warn_of_side(diff, NEW));
    TRY(warn_of_method(diff));
    TRY(compare_functions(diff));
    return source ? compare_lines(diff, source, load) : NULL;
}
