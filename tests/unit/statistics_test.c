#include "support.h"

#include "libsample/analysis/odd_runs.h"
#include "libsample/analysis/student.h"
#include "libsample/base/text.h"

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

/* The values end with a 0. */
static void observe(observation_vec *side, const double *values)
{
    for (; *values != 0; values++)
        assert_ok(vec_push(side, (struct observation){.value = *values, .runs = 1}));
}

/* A letter for each run: o if it is odd. */
static void expect_odd(const double *base, const double *new, const char *expected)
{
    observation_vec sides[2] = {0};
    SCOPED_TEXT found = {0};
    observe(&sides[BASE], base);
    observe(&sides[NEW], new);
    assert_ok(odd_runs_mark(sides));
    for (int side = BASE; side <= NEW; side++) {
        vec_each (run, &sides[side])
            text_add(&found, run->is_odd ? "o" : ".");
        text_add(&found, side == BASE ? " " : "");
        vec_free(&sides[side]);
    }
    cr_expect_str_eq(text_string(&found), expected);
}

#define RUNS(...) ((const double[]){__VA_ARGS__, 0})

Test(odd_runs, are_far_slower_than_their_fellows)
{
    expect_odd(RUNS(100, 101, 99, 100, 102), RUNS(200, 600, 198, 203, 201), "..... .o...");
    expect_odd(RUNS(100, 100, 100, 100, 108), RUNS(100, 100, 100, 100, 50), "..... .....");
    expect_odd(RUNS(100, 120, 90, 110, 150), RUNS(100, 101, 100, 99, 130), "..... .....");
    expect_odd(RUNS(100, 300), RUNS(100, 101), ".. ..");
}

Test(odd_runs, are_not_those_of_a_habit)
{
    expect_odd(RUNS(100, 101, 99, 100, 102, 100, 101, 99, 100),
               RUNS(100, 200, 99, 201, 102, 199, 101, 200, 100), "......... .........");
    expect_odd(RUNS(100, 101, 99, 150, 151), RUNS(150, 151, 149, 152, 150), "....o .....");
}
