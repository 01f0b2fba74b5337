#include "support.h"

#include "libsample/analysis/statistics.h"

#include <math.h>

Test(student, agrees_with_the_published_tables)
{
    static const double table[][2] = {{1, 12.7062}, {2, 4.3027},   {5, 2.5706},
                                      {18, 2.1009}, {120, 1.9799}, {1e6, 1.96}};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        cr_expect_float_eq(student_95(table[i][0]), table[i][1], 1e-4);
    cr_expect_float_eq(student_p(3.9216, 18), 0.001, 1e-6);
    cr_expect_float_eq(student_p(0.6998, 10), 0.5, 1e-4);
}

enum { FUNCTIONS = 50, RUNS = 10, TRIALS = 4000 };

static double normal(struct random *random)
{
    double radius = sqrt(-2 * log(1 - random_fraction(random)));
    return radius * cos(2 * M_PI * random_fraction(random));
}

/* Function i has 1/(i+1) of the first one's 100,000 samples. Each varies by 2%, and by sampling. */
static void simulate(struct random *random, double first_grows_by, struct change *changes)
{
    struct series series[2][FUNCTIONS + 1] = {0};
    for (int side = 0; side < 2; side++)
        for (int run = 0; run < RUNS; run++) {
            double total = 0;
            for (int i = 0; i < FUNCTIONS; i++) {
                double mean = 100000.0 / (i + 1) * (1 + (side && !i ? first_grows_by : 0)) *
                              (1 + 0.02 * normal(random));
                double samples = round(mean + sqrt(mean) * normal(random));
                series_add(&series[side][i], samples, 1, samples);
                total += samples;
            }
            series_add(&series[side][FUNCTIONS], total, 1, total);
        }
    assert_ok(judge_changes((const struct series *[]){series[0], series[1]},
                            (struct side_shape[]){{RUNS, RUNS, 1}, {RUNS, RUNS, 1}}, FUNCTIONS + 1,
                            changes));
}

Test(verdicts, are_rarely_false_and_find_a_five_percent_regression)
{
    struct random random = {42};
    struct change changes[FUNCTIONS + 1];
    double alarms = 0, found = 0, covered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        bool any = false;
        simulate(&random, 0, changes);
        for (int i = 0; i <= FUNCTIONS; i++)
            any |= changes[i].verdict != VERDICT_NOISE;
        alarms += any;
        simulate(&random, 0.05, changes);
        found += changes[0].verdict == VERDICT_INCREASE;
        covered += changes[0].low <= 5000 && changes[0].high >= 5000;
    }
    cr_log_info("alarms %.1f%%, found %.1f%%, covered %.1f%%", 100 * alarms / TRIALS,
                100 * found / TRIALS, 100 * covered / TRIALS);
    cr_expect_leq(alarms / TRIALS, 0.05);
    cr_expect_geq(found / TRIALS, 0.85);
    cr_expect_float_eq(covered / TRIALS, 0.95, 0.015);
}
