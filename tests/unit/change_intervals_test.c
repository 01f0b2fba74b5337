/* Intervals and verdicts of small comparisons, worked out from specs/statistics.md. */
#include "support.h"

#include "libsample/analysis/diff/outliers.h"
#include "libsample/analysis/diff/student.h"

#include <math.h>

#define ROUNDING 1e-5

struct measured {
    size_t observations;
    double values[3];
    double folded; /* the runs in each observation, if more than one */
};

/* A weight of 0 makes the counts exact. */
static struct change change_of(struct measured base, struct measured new, double weight,
                               unsigned stage)
{
    struct observation observations[2][COUNT_OF(base.values)];
    observation_vec sides[2];
    struct design design = {.stage = stage};
    for (int side = BASE; side <= NEW; side++) {
        const struct measured *own = side == BASE ? &base : &new;
        for (size_t i = 0; i < own->observations; i++)
            observations[side][i] =
                (struct observation){own->values[i], fmax(own->folded, 1), own->values[i] * weight};
        sides[side] = (observation_vec){observations[side], own->observations};
        design.sides[side] = side_design_of(&sides[side], weight);
    }
    return test_observations(sides, &design);
}

Test(change_intervals, follow_from_the_variance_and_freedom_of_each_design)
{
    const struct measured three = {3, {990, 1000, 1010}}, one = {1, {2000}};
    const struct {
        const char *design;
        struct measured base, new;
        double weight, growth, variance, freedom;
    } cases[] = {
        {"equal variances", three, {3, {1990, 2000, 2010}}, 0, 1000, 200.0 / 3, 4},
        {"unequal variances", three, {2, {1990, 2010}}, 0, 1000, 100.0 / 3 + 100, 32.0 / 19},
        {"a borrowed variance", three, one, 0, 1000, 100.0 / 3 + 100, 2},
        {"a larger sampling variance", three, one, 1, 1000, 100.0 / 3 + 2000, 2},
        {"one run each", {1, {1000}}, one, 2, 1000, 2 * 1000 + 2 * 2000, NORMAL_FREEDOM},
        {"no sample", {1, {0}}, one, 2, 2000, 2 * 2 + 2 * 2000, NORMAL_FREEDOM},
        {"a sum of runs", {1, {4000}, 4}, one, 1, 1000, 4000.0 / 16 + 2000, NORMAL_FREEDOM},
        {"two sums", {2, {2000, 2040}, 2}, {2, {2000, 2000}}, 0, 990, 400.0 / 4, 1},
        {"equal counts", {2, {100, 100}}, {2, {900, 900}}, 2, 800, 4 * 2 * 2, 2},
        {"few samples", {3, {0, 0, 0}}, {3, {3, 3, 3}}, 1, 3, (0.25 + 3) / 3, 338.0 / 145},
        {"exact counts", {2, {1000, 1000}}, {2, {1001, 1001}}, 0, 1, 0, 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct change up = change_of(cases[i].base, cases[i].new, cases[i].weight, 0),
                      down = change_of(cases[i].new, cases[i].base, cases[i].weight, 0);
        double high = cases[i].growth + student_t(0.05, cases[i].freedom) * sqrt(cases[i].variance);
        cr_expect_float_eq(growth_of(&up), cases[i].growth, ROUNDING, "%s", cases[i].design);
        cr_expect_float_eq(up.high, high, ROUNDING, "%s", cases[i].design);
        /* A cost cannot drop by more than 100%. */
        cr_expect_float_eq(down.low, fmax(-high, -down.base), ROUNDING, "%s, reversed",
                           cases[i].design);
    }
}

/* Single runs with 10,000 samples between them, so that the standard error is 100. */
static struct change growth_by(double samples, unsigned stage)
{
    return change_of((struct measured){1, {5000 - samples / 2}},
                     (struct measured){1, {5000 + samples / 2}}, 1, stage);
}

/* The normal quantile for 1% is 2.576. */
Test(change_intervals, of_the_total_contain_zero_unless_p_is_under_one_percent)
{
    struct change up = growth_by(256, 0), down = growth_by(-256, 0);
    cr_expect(up.verdict == VERDICT_NOISE && up.low == 0);
    cr_expect(down.verdict == VERDICT_NOISE && down.high == 0);
    cr_expect_eq(growth_by(260, 0).verdict, VERDICT_INCREASE);
    cr_expect_eq(growth_by(-260, 0).verdict, VERDICT_DECREASE);
    cr_expect_float_eq(growth_by(260, 0).low, 260 - 195.9964, 1e-4);
}

Test(change_intervals, spend_a_quarter_of_the_remaining_alpha_at_each_stage)
{
    double share = 0.25;
    for (unsigned stage = 1; stage <= 3; stage++) {
        double least = 100 * student_t(0.01 * share, NORMAL_FREEDOM);
        cr_expect_eq(growth_by(least - 1, stage).verdict, VERDICT_NOISE);
        cr_expect_eq(growth_by(least + 1, stage).verdict, VERDICT_INCREASE);
        cr_expect_float_eq(growth_by(0, stage).high, 100 * student_t(0.05 * share, NORMAL_FREEDOM),
                           ROUNDING);
        share *= 0.75;
    }
}

Test(verdicts, need_ten_samples)
{
    const struct measured none = {1, {0}};
    cr_expect_eq(change_of(none, (struct measured){1, {45}}, 5, 0).verdict, VERDICT_NOISE);
    cr_expect_eq(change_of(none, (struct measured){1, {50}}, 5, 0).verdict, VERDICT_INCREASE);
}

Test(verdicts, use_the_log_scale_unless_runs_are_summed)
{
    struct measured base = {3, {1e6, 1.1e6, 1.21e6}}, new = {3, {2e6, 2.2e6, 2.42e6}};
    cr_expect_float_eq(change_of(base, new, 0, 0).p,
                       student_p(log(2) / (log(1.1) * sqrt(2.0 / 3)), 4), 1e-9);
    base = (struct measured){3, {990, 1000, 1010}};
    new = (struct measured){2, {2400, 2400}, 2};
    cr_expect_float_eq(change_of(base, new, 0, 0).p, student_p(200 / sqrt(100.0 / 3), 2), 1e-9);
}

/* Parts of 10,000 and 90,000 samples weigh 0.3 and 0.7; a third, of 9 samples, is not tested. The
 * critical values for their shares of 3.5% are 2.559 and 2.249, and for all of it 2.108. */
Test(verdicts, of_functions_follow_holms_weighted_method)
{
    static const struct {
        double small, large; /* growth, in standard errors */
        const char *verdicts;
        unsigned stage;
    } cases[] = {{2.57, 0, "+.."},    {2.55, 0, "..."},    {0, 2.26, ".+."},    {0, 2.24, "..."},
                 {2.12, 2.26, "++."}, {2.10, 2.26, ".+."}, {2.40, 2.26, "++."}, {2.40, 2.24, "..."},
                 {-2.6, 2.12, "-+."}, {2.6, 2.6, "...", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct design design = {{{1, 1, 1}, {1, 1, 1}}, cases[i].stage};
        double sums[] = {10000, 90000, 9},
               growth[] = {100 * cases[i].small, 300 * cases[i].large, 9};
        struct series base[COUNT_OF(sums)] = {0}, new[COUNT_OF(sums)] = {0};
        struct change changes[COUNT_OF(sums)];
        char verdicts[COUNT_OF(sums) + 1] = "";
        for (size_t part = 0; part < COUNT_OF(sums); part++) {
            double before = (sums[part] - growth[part]) / 2, after = before + growth[part];
            series_add(&base[part], &design, before, 1, before);
            series_add(&new[part], &design, after, 1, after);
        }
        assert_ok(test_family(base, new, COUNT_OF(sums), &design, changes));
        for (size_t part = 0; part < COUNT_OF(sums); part++) {
            const struct change *change = &changes[part];
            verdicts[part] = ".+-"[change->verdict];
            cr_expect_eq(change->verdict == VERDICT_NOISE, change->low <= 0 && change->high >= 0);
        }
        cr_expect_str_eq(verdicts, cases[i].verdicts, "case %zu gave %s", i, verdicts);
    }
}

Test(change_intervals, of_functions_have_their_own_degrees_of_freedom)
{
    static const double values[2][2][3] = {{{90, 100, 110}, {90, 100, 110}},
                                           {{90, 100, 110}, {100, 100, 100}}};
    const struct design design = {{{3, 3}, {3, 3}}};
    struct series series[2][2] = {0};
    struct change changes[2];
    for (int side = BASE; side <= NEW; side++)
        for (size_t part = 0; part < 2; part++)
            for (size_t run = 0; run < 3; run++)
                series_add(&series[side][part], &design, values[side][part][run], 1, 0);
    assert_ok(test_family(series[BASE], series[NEW], 2, &design, changes));
    cr_expect_float_eq(changes[0].high, student_t(0.05, 4) * sqrt(200.0 / 3), ROUNDING);
    cr_expect_float_eq(changes[1].high, student_t(0.05, 2) * sqrt(100.0 / 3), ROUNDING);
}
