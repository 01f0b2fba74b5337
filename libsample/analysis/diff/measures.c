#include "measures.h"

#include "libsample/analysis/quality/blind_spots.h"
#include "libsample/analysis/select/units.h"
#include "libsample/profile/conventions.h"

/* The kernel counts resident pages in batches. */
#define RSS_GRAIN (256 * 1024.0)
enum { MOST_RUNS_NAMED = 3 };

static void observe_samples(const struct compared_profile *entry, struct observation *totals,
                            struct observation *missed)
{
    const struct stacks *stacks = &entry->stacks;
    double square = entry->scale * entry->scale;
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        struct observation *run = &totals[entry->runs.of_labels.items[sample.labels]];
        run->value += entry->scale * (double)sample.values[stacks->metric];
        run->sampling_variance += square * stacks_variance(stacks, &sample);
    }
    vec_each (index, &stacks->selection.missed) {
        sp_sample sample = source_sample(&stacks->selection, *index);
        if (!could_be_anywhere(entry->profile, &sample))
            continue;
        struct observation *run = &missed[entry->runs.of_labels.items[sample.labels]];
        run->value += entry->scale * (double)sample.values[stacks->metric];
        run->sampling_variance += square * stacks_variance(stacks, &sample);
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
        /* Of folded runs only the greatest is known. */
        max_rss[i].value = facts[FACT_MAX_RSS].number * max_rss[i].runs;
    }
}

static sp_error *observe(struct comparison *comparison)
{
    each_profile (entry, comparison) {
        struct observation *own[MEASURE_COUNT];
        entry->first_group = comparison->measures[MEASURE_TOTAL].sides[side].count;
        for (int id = 0; id < MEASURE_COUNT; id++) {
            observation_vec *all = &comparison->measures[id].sides[side];
            vec_each (count, &entry->runs.counts)
                TRY(vec_push(all, (struct observation){.runs = (double)*count}));
            own[id] = all->items + entry->first_group;
        }
        observe_samples(entry, own[MEASURE_TOTAL], own[MEASURE_MISSED]);
        observe_facts(entry, own[MEASURE_ELAPSED], own[MEASURE_MAX_RSS]);
    }
    return NULL;
}

static sp_error *judge_total(struct comparison *comparison)
{
    struct measure *total = &comparison->measures[MEASURE_TOTAL],
                   *missed = &comparison->measures[MEASURE_MISSED];
    TRY(odd_runs_mark(total->sides));
    for (int side = BASE; side <= NEW; side++) {
        double weight = 0;
        vec_each (entry, &comparison->sides[side].profiles)
            weight = MAX(weight, entry->stacks.mean_weight * entry->scale);
        comparison->design.shapes[side] = usual_shape(&total->sides[side], weight);
        for (size_t i = 0; i < total->sides[side].count; i++) {
            missed->sides[side].items[i].is_odd = total->sides[side].items[i].is_odd;
            missed->is_known |= missed->sides[side].items[i].value != 0;
        }
    }
    total->is_known = true;
    total->change = usual_change(total->sides, &comparison->design);
    if (missed->is_known)
        missed->change = usual_change(missed->sides, &comparison->design);
    return NULL;
}

/* It is compared only if every run has it. */
static sp_error *judge_fact(const struct comparison *comparison, struct measure *measure,
                            double grain)
{
    struct design design = {.look = comparison->design.look};
    for (int side = BASE; side <= NEW; side++)
        vec_each (run, &measure->sides[side])
            if (run->value <= 0)
                return NULL;
    for (int side = BASE; side <= NEW && !sees_spread(&comparison->design); side++)
        vec_each (run, &measure->sides[side])
            run->sampling_variance = pow(ASSUMED_SPREAD * run->value, 2) / run->runs;
    TRY(odd_runs_mark(measure->sides));
    for (int side = BASE; side <= NEW; side++)
        design.shapes[side] = usual_shape(&measure->sides[side], grain);
    measure->is_known = true;
    measure->change = usual_change(measure->sides, &design);
    return NULL;
}

/* A file's place on its side, or the run's label where the file has several. */
static void add_run_name(struct text *text, const struct side *side, size_t group)
{
    const struct compared_profile *entry = vec_last(&side->profiles);
    while (entry->first_group > group)
        entry--;
    if (entry->runs.counts.count > 1)
        text_printf(text, "run %s",
                    (const char *)interned(&entry->runs.names, group - entry->first_group));
    else
        text_printf(text, "run %zu", (size_t)(entry - side->profiles.items) + 1);
}

static void add_odd_runs(struct text *text, const struct comparison *comparison,
                         const struct measure *measure, int side)
{
    const observation_vec *runs = &measure->sides[side];
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (!runs->items[i].is_odd || ++count > MOST_RUNS_NAMED)
            continue;
        text_add(text, count > 1 ? ", " : text->chars.count ? "; " : "");
        add_run_name(text, &comparison->sides[side], i);
        text_printf(text, " (%s)", format_value(runs->items[i].value, measure->unit).text);
    }
    if (count > MOST_RUNS_NAMED)
        text_printf(text, " and %zu more", count - MOST_RUNS_NAMED);
    if (count)
        text_printf(
            text, " from %s, which is usually %s", measure->title,
            format_value(side == BASE ? measure->change.base : measure->change.new, measure->unit)
                .text);
}

static sp_error *warn_of_odd_runs(const struct comparison *comparison, int side,
                                  struct warnings *warnings)
{
    SCOPED_TEXT text = {0};
    for (int id = 0; id < SHOWN_MEASURES; id++)
        add_odd_runs(&text, comparison, &comparison->measures[id], side);
    TRY(text_check(&text));
    return text.chars.count ? warn(warnings, "odd-run", "%s: odd runs are left out: %s",
                                   side_name(side), text_string(&text))
                            : NULL;
}

sp_error *measure_runs(struct comparison *comparison, struct warnings *warnings)
{
    struct measure *measures = comparison->measures;
    sp_metric metric = comparison->metric;
    const char *title = equal(metric.name, METRIC_WALL)      ? "wall time summed over threads"
                        : equal(metric.name, METRIC_ELAPSED) ? "time on the critical path"
                                                             : metric_title(metric);
    measures[MEASURE_TOTAL] = (struct measure){"total", title, .unit = metric.unit};
    measures[MEASURE_ELAPSED] = (struct measure){"elapsed", "elapsed time", .unit = "nanoseconds"};
    measures[MEASURE_MAX_RSS] = (struct measure){"max_rss", "peak memory", .unit = "bytes"};
    TRY(observe(comparison));
    TRY(judge_total(comparison));
    TRY(judge_fact(comparison, &measures[MEASURE_ELAPSED], 0));
    TRY(judge_fact(comparison, &measures[MEASURE_MAX_RSS], RSS_GRAIN));
    TRY(warn_of_odd_runs(comparison, BASE, warnings));
    return warn_of_odd_runs(comparison, NEW, warnings);
}
