/* Seeded comparisons of synthetic runs, from profiles to gate. SAMPLE_TRIALS sets the trial count.
 */
#include "support.h"

#include "libsample/analysis/diff/compare.h"
#include "libsample/analysis/diff/gate.h"
#include "libsample/profile/conventions.h"

#include <stdio.h>

enum { LEAVES = 50, CALLERS = 5, LIMIT_PERCENT = 5, MAX_RUNS = 41 };

/* What slows a whole run. Each function also varies by 2% on its own, and by sampling. */
enum noise { NONE, NORMAL, LOG_NORMAL, OUTLIERS, TWO_SPEEDS, NOISES };
static const char *const noise_names[] = {"none", "normal", "log-normal", "outliers", "two speeds"};

struct scenario {
    enum noise noise;
    size_t runs;
    double in_largest; /* the growth of the largest function, as a share of itself */
    double spread;     /* growth over the callees of the last caller, as a share of the total */
    bool is_sequential;
};

struct rates {
    double pass, fail, alarm, found, covered, blamed, runs;
};

static double normal(struct random *random)
{
    double radius = sqrt(-2 * log(1 - random_fraction(random)));
    return radius * cos(2 * M_PI * random_fraction(random));
}

static double slowdown(struct random *random, enum noise noise)
{
    switch (noise) {
    case NORMAL:
        return 1 + 0.05 * normal(random);
    case LOG_NORMAL:
        return 1 + 0.05 * exp(normal(random));
    case OUTLIERS:
        return random_fraction(random) < 0.1 ? 1 + 2 * random_fraction(random) : 1;
    case TWO_SPEEDS:
        return random_fraction(random) < 0.35 ? 1.5 : 1;
    default:
        return 1;
    }
}

static double samples_of(size_t leaf)
{
    return 100000.0 / (double)(leaf + 1);
}

static double all_samples(void)
{
    double sum = 0;
    for (size_t leaf = 0; leaf < LEAVES; leaf++)
        sum += samples_of(leaf);
    return sum;
}

static sp_location_id location_of(sp_profile *profile, const char *prefix, size_t number)
{
    char name[32];
    snprintf(name, sizeof name, "%s%zu", prefix, number);
    sp_line line = {.line = 1};
    sp_location_id id = 0;
    sp_location location = {.mapping = SP_NONE, .lines = &line, .line_count = 1};
    if (sp_profile_add_function(profile, &(sp_function){.name = name}, &line.function) ||
        sp_profile_add_location(profile, &location, &id))
        abort();
    return id;
}

/* One profile holds all of a side's runs, which is much quicker than one each. */
struct simulated_side {
    sp_profile *profile;
    sp_location_id stacks[LEAVES][3];
    size_t runs;
};

static void start_side(struct simulated_side *side)
{
    *side = (struct simulated_side){0};
    if (profile_begin(&side->profile))
        abort();
    for (size_t leaf = 0; leaf < LEAVES; leaf++) {
        side->stacks[leaf][0] = location_of(side->profile, "leaf", leaf);
        side->stacks[leaf][1] = location_of(side->profile, "caller", leaf * CALLERS / LEAVES);
        side->stacks[leaf][2] = location_of(side->profile, "main", 0);
    }
}

static void add_run(struct simulated_side *side, struct random *random, struct scenario scenario)
{
    sp_labels_id labels;
    double slow = slowdown(random, scenario.noise),
           each = scenario.spread * all_samples() * CALLERS / LEAVES;
    if (profile_add_run_label(side->profile, run_name_from(side->runs++).text, &labels))
        abort();
    for (size_t leaf = 0; leaf < LEAVES; leaf++) {
        double mean = samples_of(leaf) * (leaf ? 1 : 1 + scenario.in_largest) +
                      (leaf >= LEAVES - LEAVES / CALLERS ? each : 0);
        mean *= slow * (1 + 0.02 * normal(random));
        int64_t samples = llround(mean + sqrt(mean) * normal(random));
        if (sp_profile_add_sample(side->profile,
                                  &(sp_sample){side->stacks[leaf], 3, &samples, labels}))
            abort();
    }
}

/* True if the answer is final. */
static bool run_stage(struct simulated_side sides[2], struct scenario scenario, unsigned stage,
                      struct rates *outcome)
{
    SCOPED(comparison_free) struct comparison comparison = {.design.stage = stage};
    SCOPED_WARNINGS warnings = {0};
    SCOPED(function_changes_free) struct function_changes changes = {0};
    SCOPED(regressions_free) regression_vec causes = {0};
    const profile_vec profiles[] = {{&sides[BASE].profile, 1}, {&sides[NEW].profile, 1}};
    if (comparison_open(&comparison, profiles, &(struct view_options){0}, &warnings) ||
        changes_by_function(&comparison, COST_SELF, &changes) ||
        regressions_find(&comparison, &changes, &(struct source_paths){0}, &causes))
        abort();
    struct gate gate = gate_decide(&comparison, &changes, &causes, &warnings, LIMIT_PERCENT);
    const struct change *largest = shown_change(&changes, 0);
    double growth = scenario.in_largest * samples_of(0);
    *outcome = (struct rates){
        .pass = gate.answer == GATE_PASS,
        .fail = gate.answer == GATE_FAIL,
        .alarm = changes.significant_count || total_change(&comparison)->verdict != VERDICT_NOISE,
        .found = largest->verdict == VERDICT_INCREASE,
        .covered = largest->low <= growth && growth <= largest->high,
        .blamed = causes.count == 1 &&
                  equal(comparison.functions.items[causes.items[0].function].row.name, "caller4"),
        .runs = (double)sides[NEW].runs,
    };
    return gate.is_final;
}

static struct rates run_trial(struct random *random, struct scenario scenario)
{
    struct simulated_side sides[2];
    struct rates outcome;
    start_side(&sides[BASE]);
    start_side(&sides[NEW]);
    size_t runs = scenario.runs;
    for (unsigned stage = scenario.is_sequential;; stage++, runs = runs_at_next_stage(runs)) {
        while (sides[NEW].runs < runs) {
            add_run(&sides[BASE], random, (struct scenario){scenario.noise});
            add_run(&sides[NEW], random, scenario);
        }
        if (run_stage(sides, scenario, stage, &outcome) || !stage || runs >= MAX_RUNS)
            break;
    }
    sp_profile_free(sides[BASE].profile);
    sp_profile_free(sides[NEW].profile);
    return outcome;
}

/* In percent, except for the mean run count. */
static struct rates simulate(struct scenario scenario, long default_trials)
{
    const char *requested = getenv("SAMPLE_TRIALS");
    long trials = requested ? strtol(requested, NULL, 10) : default_trials;
    struct random random = {42};
    struct rates rates = {0};
    double each = 100.0 / (double)trials;
    for (long trial = 0; trial < trials; trial++) {
        struct rates outcome = run_trial(&random, scenario);
        rates.pass += each * outcome.pass;
        rates.fail += each * outcome.fail;
        rates.alarm += each * outcome.alarm;
        rates.found += each * outcome.found;
        rates.covered += each * outcome.covered;
        rates.blamed += each * outcome.blamed;
        rates.runs += outcome.runs / (double)trials;
    }
    cr_log_info("%-10s %4.1f runs%s, growth %.2f %.2f: pass %.1f fail %.1f alarm %.1f found %.1f "
                "covered %.1f blamed %.1f",
                noise_names[scenario.noise], rates.runs, scenario.is_sequential ? " (added)" : "",
                scenario.in_largest, scenario.spread, rates.pass, rates.fail, rates.alarm,
                rates.found, rates.covered, rates.blamed);
    return rates;
}

static const struct scenario designs[] = {
    {.runs = 3}, {.runs = 5}, {.runs = 10}, {.runs = 5, .is_sequential = true}};

Test(gate, rarely_fails_equal_builds)
{
    for (enum noise noise = NORMAL; noise < NOISES; noise++)
        for (size_t i = 0; i < COUNT_OF(designs); i++) {
            struct scenario scenario = designs[i];
            scenario.noise = noise;
            struct rates rates = simulate(scenario, 150);
            cr_expect_leq(rates.fail, 5);
            if (scenario.is_sequential && noise != TWO_SPEEDS)
                cr_expect_geq(rates.pass, 40);
        }
}

Test(gate, rarely_passes_twice_its_limit)
{
    for (enum noise noise = NORMAL; noise < NOISES; noise++)
        for (size_t i = 0; i < COUNT_OF(designs); i++) {
            struct scenario scenario = designs[i];
            scenario.noise = noise;
            scenario.spread = 2 * LIMIT_PERCENT / 100.0;
            struct rates rates = simulate(scenario, 50);
            cr_expect_leq(rates.pass, 5);
            if (scenario.runs == 10)
                cr_expect(rates.fail >= 90 && rates.blamed >= 80);
        }
}

/* Growth in the largest function is the hardest to detect against that function's own noise. */
Test(gate, rarely_passes_twice_its_limit_in_the_largest_function)
{
    for (enum noise noise = NORMAL; noise < NOISES; noise++)
        for (size_t i = 0; i < COUNT_OF(designs); i++) {
            struct scenario scenario = designs[i];
            scenario.noise = noise;
            scenario.in_largest = 2 * LIMIT_PERCENT / 100.0 * all_samples() / samples_of(0);
            cr_expect_leq(simulate(scenario, 50).pass, 5);
        }
}

Test(verdicts, are_rarely_false_and_find_a_five_percent_regression)
{
    cr_expect_leq(simulate((struct scenario){NONE, 10}, 1000).alarm, 5);
    struct rates quiet = simulate((struct scenario){NONE, 10, .in_largest = 0.05}, 600);
    cr_expect_geq(quiet.found, 92);
    cr_expect_float_eq(quiet.covered, 95, 2.5);
    cr_expect_geq(simulate((struct scenario){OUTLIERS, 10, .in_largest = 0.05}, 200).found, 75);
}
