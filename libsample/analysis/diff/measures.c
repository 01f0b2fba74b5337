#include "measures.h"

#include "call_measures.h"

#include "libsample/analysis/quality/blind_spots.h"
#include "libsample/analysis/select/units.h"
#include "libsample/profile/conventions.h"

/* The kernel updates its count of resident pages in batches, which limits the resolution. */
#define RSS_RESOLUTION (256 * 1024.0)
/* The coefficient of variation assumed for elapsed time and memory with one run per side. */
#define ASSUMED_VARIATION 0.07
enum { MAX_RUNS_LISTED = 3 };

static void add_sample(const struct compared_profile *entry, sp_sample sample,
                       struct observation *runs)
{
    struct observation *run = &runs[entry->runs.of_labels.items[sample.labels]];
    run->value += entry->scale * (double)sample.values[entry->stacks.metric];
    run->sampling_variance +=
        entry->scale * entry->scale * stacks_variance(&entry->stacks, &sample);
}

static bool has_lost_callers(const struct stacks *stacks, sp_sample sample)
{
    if (!sample.depth)
        return false;
    sp_location root = selected_location(&stacks->selection, sample.stack[sample.depth - 1]);
    return root.line_count &&
           is_lost_detail(sp_profile_function(stacks->profile, root.lines[0].function).name);
}

static void observe_samples(const struct compared_profile *entry, struct observation *totals,
                            struct observation *blind)
{
    bool has_unread = has_label(entry->profile, LABEL_UNREAD);
    for (size_t i = 0; i < entry->stacks.sample_count; i++) {
        sp_sample sample = stacks_sample(&entry->stacks, i);
        add_sample(entry, sample, totals);
        /* It is missing from some function, and how often that happens varies between runs. */
        if ((has_unread && stacks_label(&entry->stacks, i, LABEL_UNREAD).key) ||
            has_lost_callers(&entry->stacks, selected_sample(&entry->stacks.selection, i)))
            add_sample(entry, sample, blind);
    }
    vec_each (index, &entry->stacks.selection.unfocused) {
        sp_sample sample = original_sample(&entry->stacks.selection, *index);
        if (has_incomplete_stack(entry->profile, &sample))
            add_sample(entry, sample, blind);
    }
}

static void observe_facts(const struct compared_profile *entry, struct observation *elapsed,
                          struct observation *max_rss)
{
    const struct runs *runs = &entry->runs;
    for (size_t i = 0; i < runs->counts.count; i++) {
        const struct fact_value *facts = runs->facts.items[i].of;
        elapsed[i].value = facts[FACT_ELAPSED].text || runs->counts.count > 1
                               ? facts[FACT_ELAPSED].number
                               : (double)sp_profile_header(entry->profile).duration_ns;
        /* A sum of runs records only their maximum, which is taken as their mean. */
        max_rss[i].value = facts[FACT_MAX_RSS].number * max_rss[i].runs;
    }
}

static sp_error *observe(struct comparison *comparison)
{
    each_profile (entry, comparison) {
        struct observation *own[MEASURE_COUNT];
        comparison->is_filtered |=
            entry->stacks.sample_count < sp_profile_sample_count(entry->profile);
        entry->first_observation = comparison->measures[MEASURE_TOTAL].sides[side].count;
        for (int id = 0; id < MEASURE_COUNT; id++) {
            observation_vec *all = &comparison->measures[id].sides[side];
            vec_each (count, &entry->runs.counts)
                TRY(vec_push(all, (struct observation){.runs = (double)*count}));
            own[id] = all->items + entry->first_observation;
        }
        observe_samples(entry, own[MEASURE_TOTAL], own[MEASURE_BLIND_SPOTS]);
        observe_facts(entry, own[MEASURE_ELAPSED], own[MEASURE_MAX_RSS]);
    }
    return NULL;
}

static sp_error *test_total(struct comparison *comparison)
{
    struct measure *total = &comparison->measures[MEASURE_TOTAL],
                   *blind = &comparison->measures[MEASURE_BLIND_SPOTS];
    TRY(outliers_mark(total->sides));
    for (int side = BASE; side <= NEW; side++) {
        double weight = 0;
        vec_each (entry, &comparison->sides[side].profiles)
            weight = MAX(weight, entry->stacks.mean_weight * entry->scale);
        comparison->design.sides[side] = side_design_of(&total->sides[side], weight);
        for (size_t i = 0; i < total->sides[side].count; i++) {
            blind->sides[side].items[i].is_outlier = total->sides[side].items[i].is_outlier;
            blind->is_known |= blind->sides[side].items[i].value != 0;
        }
    }
    total->is_known = true;
    total->change = test_observations(total->sides, &comparison->design);
    if (blind->is_known)
        blind->change = test_observations(blind->sides, &comparison->design);
    return NULL;
}

/* A fact is compared only if every run recorded it. */
static sp_error *test_fact(const struct comparison *comparison, struct measure *measure,
                           double resolution)
{
    struct design design = {.stage = comparison->design.stage};
    for (int side = BASE; side <= NEW; side++)
        vec_each (run, &measure->sides[side])
            if (run->value <= 0)
                return NULL;
    for (int side = BASE; side <= NEW && !has_run_variance(&comparison->design); side++)
        vec_each (run, &measure->sides[side])
            run->sampling_variance += pow(ASSUMED_VARIATION * run->value, 2) / run->runs;
    TRY(outliers_mark(measure->sides));
    for (int side = BASE; side <= NEW; side++)
        design.sides[side] = side_design_of(&measure->sides[side], resolution);
    measure->is_known = true;
    measure->change = test_observations(measure->sides, &design);
    return NULL;
}

/* Counts are exact, unless some calls were not counted. */
static void test_calls(struct comparison *comparison)
{
    struct measure *calls = &comparison->measures[MEASURE_CALLS];
    struct design design = {.stage = comparison->design.stage};
    calls->is_known = comparison->timed_function;
    each_profile (entry, comparison) {
        struct facts facts = facts_of_profile(entry->profile);
        calls->is_known &= !facts.of[FACT_CALLS_PAUSED].text && !facts.of[FACT_CALLS_LOST].text;
        design.sides[side] = side_design_of(&calls->sides[side], 0);
    }
    if (calls->is_known)
        calls->change = test_observations(calls->sides, &design);
}

/* Names a run by its file's position on the side, or by its label if the file has several runs. */
static void add_run_name(struct text *text, const struct side *side, size_t observation)
{
    const struct compared_profile *entry = vec_last(&side->profiles);
    while (entry->first_observation > observation)
        entry--;
    if (entry->runs.counts.count > 1)
        text_printf(
            text, "run %s",
            (const char *)interned(&entry->runs.names, observation - entry->first_observation));
    else
        text_printf(text, "run %zu", (size_t)(entry - side->profiles.items) + 1);
}

static sp_error *warn_of_outliers(const struct comparison *comparison,
                                  const struct measure *measure, int side,
                                  struct warnings *warnings)
{
    const observation_vec *runs = &measure->sides[side];
    SCOPED_TEXT list = {0};
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (!runs->items[i].is_outlier || ++count > MAX_RUNS_LISTED)
            continue;
        text_add(&list, count > 1 ? ", " : "");
        add_run_name(&list, &comparison->sides[side], i);
        text_printf(&list, " (%s)", format_value(runs->items[i].value, measure->unit).text);
    }
    if (!count)
        return NULL;
    if (count > MAX_RUNS_LISTED)
        text_printf(&list, " and %zu more", count - MAX_RUNS_LISTED);
    TRY(text_check(&list));
    double mean = side == BASE ? measure->change.base : measure->change.new;
    return warn(warnings, "odd-run", "%s: outliers excluded from %s (mean %s): %s", side_name(side),
                measure->title, format_value(mean, measure->unit).text, text_string(&list));
}

sp_error *measure_runs(struct comparison *comparison, struct warnings *warnings)
{
    struct measure *measures = comparison->measures;
    sp_metric metric = comparison->metric;
    const struct stacks *first = &comparison->sides[NEW].profiles.items[0].stacks;
    const char *title = equal(metric.name, METRIC_WALL)      ? "wall time summed over threads"
                        : equal(metric.name, METRIC_ELAPSED) ? "time on the critical path"
                                                             : words_for_metric(first).title;
    measures[MEASURE_TOTAL] = (struct measure){"total", title, .unit = metric.unit};
    measures[MEASURE_ELAPSED] = (struct measure){"elapsed", "elapsed time", .unit = "nanoseconds"};
    measures[MEASURE_MAX_RSS] = (struct measure){"max_rss", "peak memory", .unit = "bytes"};
    measures[MEASURE_CALLS] = (struct measure){"calls", "number of calls", .unit = "count"};
    measures[MEASURE_P50] = (struct measure){"p50", "median call", .unit = "nanoseconds"};
    measures[MEASURE_P99] = (struct measure){"p99", "99th percentile", .unit = "nanoseconds"};
    TRY(observe(comparison));
    TRY(test_total(comparison));
    TRY(test_fact(comparison, &measures[MEASURE_ELAPSED], 0));
    TRY(test_fact(comparison, &measures[MEASURE_MAX_RSS], RSS_RESOLUTION));
    TRY(observe_timed_calls(comparison, warnings));
    test_calls(comparison);
    TRY(test_fact(comparison, &measures[MEASURE_P50], 0));
    TRY(test_fact(comparison, &measures[MEASURE_P99], 0));
    for (int side = BASE; side <= NEW; side++)
        for (int id = 0; id < MEASURE_COUNT; id++)
            if (id != MEASURE_BLIND_SPOTS)
                TRY(warn_of_outliers(comparison, &measures[id], side, warnings));
    return NULL;
}
