/* The gate's answer to given changes. Each base is 1000 and the limit 5%, which makes 50. */
#include "support.h"

#include "libsample/analysis/diff/gate.h"

enum { FUNCTIONS = 3 };

struct evidence {
    struct change total, elapsed, missed; /* elapsed time is the headline where it is given */
    struct change self[FUNCTIONS], inclusive[FUNCTIONS];
    struct move moved[FUNCTIONS]; /* of `self` */
    enum cost_kind shown;
    struct regression causes[2];
    size_t cause_count;
    const char *metric, *warning;
    double new_runs; /* if not 10, as the base has */
    double tracing_cost;
    bool is_exact, is_single;
};

/* The interval reaches two standard errors each way. */
static struct change grown(double growth, double error)
{
    struct change change = {1000, 1000 + growth, growth - 2 * error, growth + 2 * error, error};
    change.verdict = change.low > 0    ? VERDICT_INCREASE
                     : change.high < 0 ? VERDICT_DECREASE
                                       : VERDICT_NOISE;
    return change;
}

static struct gate decide(struct evidence given)
{
    double runs = given.is_single ? 1 : 10;
    struct move unmoved[FUNCTIONS] = {0};
    struct compared_profile profile = {.stacks.precision =
                                           given.is_exact ? PRECISION_EXACT : PRECISION_SAMPLED};
    struct compared_function functions[FUNCTIONS];
    for (size_t i = 0; i < FUNCTIONS; i++)
        functions[i] = (struct compared_function){.row.name = "f"};
    struct comparison comparison = {
        .functions = {functions, FUNCTIONS},
        .sides = {{{&profile, 1}, runs}, {{&profile, 1}, given.new_runs ?: runs}},
        .metric.name = given.metric ?: "cpu",
        .design.sides = {{runs, runs}, {runs, runs}},
        .measures = {[MEASURE_TOTAL].change = given.total,
                     [MEASURE_ELAPSED].change = given.elapsed,
                     [MEASURE_BLIND_SPOTS].change = given.missed},
        .headline = given.elapsed.base > 0 ? MEASURE_ELAPSED : MEASURE_TOTAL,
        .tracing_cost = given.tracing_cost,
        .is_filtered = true,
    };
    struct function_changes changes = {{{given.self, FUNCTIONS}, {given.inclusive, FUNCTIONS}},
                                       {{given.moved, FUNCTIONS}, {unmoved, FUNCTIONS}},
                                       given.shown};
    SCOPED_WARNINGS warnings = {0};
    if (given.warning)
        assert_ok(warn(&warnings, given.warning, "a warning"));
    return gate_decide(&comparison, &changes, &(regression_vec){given.causes, given.cause_count},
                       &warnings, 5);
}

Test(gate_rule, gives_an_answer_and_whether_it_is_final)
{
    const struct change same = grown(0, 1), open = grown(0, 30), large = grown(200, 1),
                        gone = grown(-1000, 1);
    const struct evidence heap_lost = {same, .metric = "peak_space", .warning = "heap-lost"},
                          heap_unseen = {same, .metric = "alloc_space", .warning = "heap-unseen"};
    const struct {
        struct evidence given;
        enum gate_answer answer;
        enum doubt doubt;
        bool is_final;
    } cases[] = {
        {{grown(50, 0)}, GATE_PASS, DOUBT_NONE, true},
        {{grown(51, 0)}, GATE_FAIL, DOUBT_NONE, true},
        {{grown(51, 5)}, GATE_FAIL, DOUBT_NONE, false},
        {{grown(49, 5)}, GATE_UNSURE, DOUBT_NOISE, false},
        {{grown(60, 40)}, GATE_UNSURE, DOUBT_NOISE, false},
        /* Functions. */
        {{same, .self[2] = large}, GATE_FAIL, DOUBT_NONE, true},
        {{same, .inclusive[0] = large}, GATE_FAIL, DOUBT_NONE, true},
        {{large, .self[0] = grown(51, 5)}, GATE_FAIL, DOUBT_NONE, true},
        {{same, .self[0] = large, .shown = COST_INCLUSIVE}, GATE_PASS, DOUBT_NONE, true},
        {{same, .self[1] = open}, GATE_UNSURE, DOUBT_NOISE, false},
        {{same, .self[1] = grown(200, 40), .moved[1].cost = 150}, GATE_PASS, DOUBT_NONE, true},
        {{same, .self[1] = large, .moved[1].cost = 149}, GATE_UNSURE, DOUBT_NOISE, false},
        /* Elapsed time is judged alone, and is never exact. */
        {{large, same, large, .self[0] = large}, GATE_PASS, DOUBT_NONE, true},
        {{same, large, gone}, GATE_FAIL, DOUBT_NONE, true},
        {{same, same, .is_exact = true, .is_single = true}, GATE_UNSURE, DOUBT_SINGLE_RUN, false},
        /* Blind spots. */
        {{grown(30, 0), .missed = grown(10, 5)}, GATE_PASS, DOUBT_NONE, true},
        {{grown(30, 0), .missed = grown(11, 5)}, GATE_UNSURE, DOUBT_BLIND_SPOT, false},
        {{same, .missed = large}, GATE_UNSURE, DOUBT_BLIND_SPOT, true},
        {{open, .missed = grown(50, 0)}, GATE_UNSURE, DOUBT_NOISE, false},
        {{same, .missed = gone}, GATE_PASS, DOUBT_NONE, true},
        {{large, .missed = grown(-149, 0)}, GATE_FAIL, DOUBT_NONE, true},
        {{large, .missed = grown(-150, 0)}, GATE_UNSURE, DOUBT_BLIND_SPOT, true},
        {{large, .missed = grown(-150, 60)}, GATE_UNSURE, DOUBT_BLIND_SPOT, false},
        /* Missing data. */
        {{gone}, GATE_UNSURE, DOUBT_EMPTY, true},
        {{gone, .is_exact = true}, GATE_PASS, DOUBT_NONE, true},
        {{open, .is_single = true}, GATE_UNSURE, DOUBT_SINGLE_RUN, false},
        {{open, .warning = "partial"}, GATE_UNSURE, DOUBT_INCOMPLETE, true},
        {{large, .warning = "partial"}, GATE_FAIL, DOUBT_NONE, true},
        {{same, .warning = "cut"}, GATE_UNSURE, DOUBT_INCOMPLETE, true},
        {{same, .warning = "damaged"}, GATE_UNSURE, DOUBT_INCOMPLETE, true},
        {{same, .warning = "traced"}, GATE_UNSURE, DOUBT_TRACED, true},
        {{large, .warning = "traced", .tracing_cost = 160}, GATE_UNSURE, DOUBT_TRACED, true},
        {{large, .warning = "traced", .tracing_cost = 140}, GATE_FAIL, DOUBT_NONE, true},
        {{same, .warning = "repeated-run"}, GATE_UNSURE, DOUBT_REPEATED_RUN, true},
        {{same, .warning = "heap-lost"}, GATE_PASS, DOUBT_NONE, true},
        {{same, .warning = "heap-unseen"}, GATE_PASS, DOUBT_NONE, true},
        {heap_lost, GATE_UNSURE, DOUBT_INCOMPLETE, true},
        {heap_unseen, GATE_UNSURE, DOUBT_INCOMPLETE, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct gate gate = decide(cases[i].given);
        cr_expect(gate.answer == cases[i].answer && gate.doubt == cases[i].doubt &&
                      gate.is_final == cases[i].is_final,
                  "case %zu: answer %d, doubt %d, final %d", i, gate.answer, gate.doubt,
                  gate.is_final);
        cr_expect(gate.doubt == DOUBT_NOISE || gate.runs_needed == 0, "case %zu", i);
    }
}

Test(gate_rule, names_the_first_cause_that_fails_then_the_total_then_the_smallest_function)
{
    struct evidence given = {grown(0, 1), .self = {grown(300, 1), grown(100, 1), grown(200, 1)},
                             .causes = {{.function = 2}, {.function = 0}}};
    cr_expect(decide(given).function == 1 && decide(given).growth == 100);
    given.total = grown(600, 1);
    cr_expect(decide(given).function == SP_NONE && decide(given).growth == 600);
    given.cause_count = 2;
    cr_expect_eq(decide(given).function, 2);
    given.self[2] = grown(40, 1);
    cr_expect_eq(decide(given).function, 0);
}

Test(gate_rule, rules_out_growth_past_the_highest_interval)
{
    struct gate gate =
        decide((struct evidence){grown(10, 1), .self = {grown(0, 15), grown(20, 1)}});
    cr_expect(gate.limit == 50 && gate.bound == 30);
    cr_expect_eq(decide((struct evidence){grown(-100, 1), grown(-100, 1)}).bound, 0);
}

/*
 * Passing takes 2.8 standard errors of margin and failing 3.8 of growth, and errors shrink with the
 * root of the runs. Two runs are added, and the sum is rounded up.
 */
Test(gate_rule, suggests_the_runs_that_would_decide_the_noisiest_quantity)
{
    const struct {
        struct evidence given;
        double runs;
    } cases[] = {
        {{grown(0, 30)}, 40},                 /* 10 * (30 * 2.8 / 50)^2 = 28.2 */
        {{grown(0, 30), .new_runs = 90}, 60}, /* as from 18 per side, the harmonic mean */
        {{grown(0, 100)}, 400},               /* 313.6 */
        {{grown(0, 300)}, 0},                 /* 2822 are too many to suggest */
        {{grown(40, 30)}, 90},                /* noise counts half: 10 * (30 * 2.8 / 30)^2 */
        {{grown(45, 5)}, 90},                 /* 10 * (5 * 2.8 / 5)^2 */
        {{grown(100, 55)}, 50},               /* 10 * (55 * 3.8 / 100)^2 = 43.7 */
        {{grown(50, 5)}, 0},                  /* growth at the limit is never decided */
        {{grown(0, 100), .self[0] = grown(0, 30)}, 400},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double runs = decide(cases[i].given).runs_needed;
        cr_expect_eq(runs, cases[i].runs, "case %zu gave %g", i, runs);
    }
}

Test(gate_rule, adds_half_as_many_runs_again_at_each_stage)
{
    cr_expect(runs_at_next_stage(1) == 2 && runs_at_next_stage(5) == 8 &&
              runs_at_next_stage(10) == 15);
}
