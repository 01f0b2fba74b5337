#include "support.h"

#include "libsample/analysis/diff/outliers.h"
#include "libsample/analysis/diff/student.h"
#include "libsample/base/text.h"

#include <math.h>

Test(student, agrees_with_the_published_tables)
{
    static const double table[][2] = {{1, 12.7062}, {2, 4.3027},   {5, 2.5706},
                                      {18, 2.1009}, {120, 1.9799}, {1e6, 1.96}};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        cr_expect_float_eq(student_t(0.05, table[i][0]), table[i][1], 1e-4);
    cr_expect_float_eq(student_t(0.001, 1), 636.619, 1e-3);
    cr_expect_float_eq(student_t(0.001, NORMAL_FREEDOM), 3.2905, 1e-4);
    cr_expect_float_eq(student_p(3.9216, 18), 0.001, 1e-6);
    cr_expect_float_eq(student_p(0.6998, 10), 0.5, 1e-4);
}

/* The values end at the first 0. */
struct run_values {
    double of[12];
};

static void observe(observation_vec *side, struct run_values values)
{
    for (size_t i = 0; i < COUNT_OF(values.of) && values.of[i] != 0; i++)
        assert_ok(vec_push(side, (struct observation){.value = values.of[i], .runs = 1}));
}

/* A letter for each run: o for an outlier. */
static void expect_outliers(struct run_values base, struct run_values new, const char *expected)
{
    observation_vec sides[2] = {0};
    SCOPED_TEXT found = {0};
    observe(&sides[BASE], base);
    observe(&sides[NEW], new);
    assert_ok(outliers_mark(sides));
    for (int side = BASE; side <= NEW; side++) {
        vec_each (run, &sides[side])
            text_add(&found, run->is_outlier ? "o" : ".");
        text_add(&found, side == BASE ? " " : "");
        vec_free(&sides[side]);
    }
    cr_expect_str_eq(text_string(&found), expected);
}

#define RUNS(...) ((struct run_values){{__VA_ARGS__}})

Test(outliers, are_far_slower_than_the_other_runs)
{
    expect_outliers(RUNS(100, 101, 99, 100, 102), RUNS(200, 600, 198, 203, 201), "..... .o...");
    expect_outliers(RUNS(100, 100, 100, 100, 108), RUNS(100, 100, 100, 100, 50), "..... .....");
    expect_outliers(RUNS(100, 120, 90, 110, 150), RUNS(100, 101, 100, 99, 130), "..... .....");
    expect_outliers(RUNS(100, 300), RUNS(100, 101), ".. ..");
}

Test(outliers, exclude_slowness_that_recurs)
{
    expect_outliers(RUNS(100, 101, 99, 100, 102, 100, 101, 99, 100),
                    RUNS(100, 200, 99, 201, 102, 199, 101, 200, 100), "......... .........");
    expect_outliers(RUNS(100, 101, 99, 150, 151), RUNS(150, 151, 149, 152, 150), "....o .....");
}

/* Of 12 runs, an outlier lies beyond 3 + 20 / 10 sigma, and sigma is 1.4826 MAD. */
Test(outliers, lie_past_a_margin_that_the_noisier_side_sets)
{
    double low = 100 * exp(-0.02), high = 100 * exp(0.02), margin = 5 * 1.4826 * 0.02;
    struct run_values steady = RUNS(100, 100, 100, 100, 100, 100);
    expect_outliers(steady, RUNS(low, low, 100, 100, high, 100 * exp(margin - 0.001)),
                    "...... ......");
    expect_outliers(steady, RUNS(low, low, 100, 100, high, 100 * exp(margin + 0.001)),
                    "...... .....o");
}

Test(outliers, are_over_a_tenth_slower_than_the_median_of_three_or_more)
{
    expect_outliers(RUNS(100, 100, 109), RUNS(100, 100, 111), "... ..o");
    expect_outliers(RUNS(100), RUNS(100, 300, 100), ". .o.");
    expect_outliers(RUNS(100, 100, 100, 100, 100, 100, 100, 100), RUNS(100, 300), "........ ..");
}

Test(outliers, may_be_one_sided_only_within_chance)
{
    struct run_values slow_thrice = RUNS(100, 200, 100, 200, 100, 200, 100);
    expect_outliers(RUNS(100, 100, 100, 100, 100, 100, 100), slow_thrice, "....... .o.o.o.");
    expect_outliers(RUNS(100, 100, 100, 100, 100, 100, 100, 100, 100, 100), slow_thrice,
                    ".......... .......");
    expect_outliers(slow_thrice, RUNS(100, 100, 100, 100, 100, 100, 100, 100, 100, 100),
                    "....... ..........");
}

static bool is_outlier_among_100s(struct observation run)
{
    struct observation base[] = {{100, 1}}, new[] = {{100, 1}, {100, 1}, {100, 1}, run};
    observation_vec sides[] = {{base, COUNT_OF(base)}, {new, COUNT_OF(new)}};
    assert_ok(outliers_mark(sides));
    return new[3].is_outlier;
}

Test(outliers, are_neither_sums_nor_within_three_sampling_errors)
{
    cr_expect(is_outlier_among_100s((struct observation){135, 1, .sampling_variance = 135}));
    cr_expect(!is_outlier_among_100s((struct observation){125, 1, .sampling_variance = 125}));
    cr_expect(!is_outlier_among_100s((struct observation){300, .runs = 3}));
}

Test(outliers, count_towards_growth_except_the_new_sides_slowest)
{
    struct observation base[] = {{200, 2}, {400, 1, .is_outlier = true}, {100, 1}},
                       new[] = {
                           {900, 1, .is_outlier = true}, {300, 3}, {500, 1, .is_outlier = true}};
    const observation_vec sides[] = {{base, COUNT_OF(base)}, {new, COUNT_OF(new)}};
    cr_expect_eq(growth_with_outliers(sides), 800.0 / 4 - 700.0 / 4);
    new[2].is_outlier = false;
    cr_expect_eq(growth_with_outliers(sides), 0);
}
