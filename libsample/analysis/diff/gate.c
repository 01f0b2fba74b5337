#include "gate.h"

#include "call_measures.h"

#include "libsample/analysis/quality/blind_spots.h"
#include "libsample/profile/conventions.h"

/* Effect sizes, in standard errors, for 80% power (z = 0.84). Passing takes a 95% interval below
 * the limit (z = 1.96); failing takes a verdict, whose level is stricter (z near 3). */
#define ERRORS_TO_PASS 2.8
#define ERRORS_TO_FAIL 3.8
enum { MAX_SUGGESTED_RUNS = 2000 }; /* more would be impractical advice */

/* The headline, or a function's self or inclusive cost. */
struct quantity {
    const struct change *change;
    uint32_t function;
    double moved;
};

struct evidence {
    const struct comparison *comparison;
    double limit;
    double blind_growth, blind_loss; /* cost that may have entered or left blind spots */
    struct quantity failing, widest;
    double bound;
    double run_factor; /* how many times the runs would decide every quantity */
    bool is_certain;
};

static bool fails(const struct evidence *evidence, struct quantity quantity)
{
    const struct change *change = quantity.change;
    /* An unfiltered total includes the blind spots. */
    bool has_blind_spots = quantity.function != SP_NONE || evidence->comparison->is_filtered;
    double growth = growth_of(change) - (has_blind_spots ? evidence->blind_loss : 0) -
                    evidence->comparison->tracing_cost;
    return change->verdict == VERDICT_INCREASE && quantity.moved == 0 && growth > evidence->limit;
}

/* Standard errors shrink with the square root of the run count. Growth that is not significant may
 * well be zero, so only half of it counts against the margin to the limit. */
static double run_factor_to_decide(const struct change *change, double growth, double limit)
{
    double to_fail = growth > limit ? ERRORS_TO_FAIL / growth : INFINITY,
           margin =
               change->verdict == VERDICT_NOISE ? limit - fmin(growth, limit) / 2 : limit - growth,
           to_pass = margin > 0 ? ERRORS_TO_PASS / margin : INFINITY;
    return pow(change->error * fmin(to_fail, to_pass), 2);
}

static void add_quantity(struct evidence *evidence, struct quantity quantity)
{
    const struct change *change = quantity.change;
    /* The noise of moved cost is already covered by the function's callers and callees. */
    double growth = growth_of(change) - quantity.moved,
           bound = quantity.moved > 0 ? growth : change->high;
    if (!evidence->widest.change || bound > evidence->bound) {
        evidence->bound = bound;
        evidence->widest = quantity;
    }
    if (bound > evidence->limit)
        evidence->run_factor =
            fmax(evidence->run_factor, run_factor_to_decide(change, growth, evidence->limit));
    if (!fails(evidence, quantity))
        return;
    evidence->is_certain |= change->low > evidence->limit;
    const struct quantity *failing = &evidence->failing;
    if (!failing->change || (failing->function != SP_NONE && change->new < failing->change->new))
        evidence->failing = quantity;
}

static struct quantity of_function(const struct function_changes *changes, enum cost_kind kind,
                                   uint32_t function)
{
    return (struct quantity){&changes->of[kind].items[function], function,
                             changes->moved[kind].items[function].cost};
}

/* A failure is reported for a cause if possible, else the total, else the smallest function. Lost
 * detail grows when the profiler sees less, not when the program does more. */
static void add_functions(struct evidence *evidence, const struct function_changes *changes,
                          const regression_vec *regressions)
{
    for (enum cost_kind kind = changes->shown; kind < COST_KINDS; kind++)
        for (uint32_t i = 0; i < changes->of[kind].count; i++)
            if (!is_lost_detail(evidence->comparison->functions.items[i].row.name))
                add_quantity(evidence, of_function(changes, kind, i));
    for (size_t i = regressions->count; i-- > 0;) {
        const struct regression *cause = &regressions->items[i];
        if (!is_lost_detail(evidence->comparison->functions.items[cause->function].row.name) &&
            fails(evidence, of_function(changes, cause->kind, cause->function)))
            evidence->failing = of_function(changes, cause->kind, cause->function);
    }
}

/* Imported profiles have no exit status, and are assumed to have succeeded. */
static bool outcomes_match(const struct side *sides)
{
    const char *base = outcomes_status(&sides[BASE].outcomes),
               *new = outcomes_status(&sides[NEW].outcomes);
    return outcomes_are_regular(&sides[BASE].outcomes) &&
           outcomes_are_regular(&sides[NEW].outcomes) &&
           equal(*base ? base : "0", *new ? new : "0");
}

/* The new side had abnormal runs, and all base runs succeeded. */
static bool new_side_failed(const struct side *sides)
{
    return !outcomes_match(sides) && outcomes_are_regular(&sides[BASE].outcomes) &&
           equal(outcomes_status(&sides[BASE].outcomes), "0");
}

/* The other measure that grew most past the limit, or SHOWN_MEASURES. The total is never one: when
 * it is not the headline, it is a sum over threads, which grows with parallelism. */
static enum measure_id find_other_growth(const struct comparison *comparison, double percent)
{
    enum measure_id largest = SHOWN_MEASURES;
    for (enum measure_id id = MEASURE_ELAPSED; id < SHOWN_MEASURES; id++) {
        const struct change *change = &comparison->measures[id].change;
        if (id == comparison->headline || change->verdict != VERDICT_INCREASE ||
            growth_of(change) <= percent * change->base / 100)
            continue;
        largest = id;
        percent = 100 * growth_of(change) / change->base;
    }
    return largest;
}

/* Doubts that more runs cannot remove take precedence. */
static enum doubt find_doubt(const struct evidence *evidence, const struct warnings *warnings)
{
    const struct comparison *comparison = evidence->comparison;
    const struct measure *headline = &comparison->measures[comparison->headline];
    bool is_exact = comparison->headline == MEASURE_CALLS ||
                    (comparison->headline == MEASURE_TOTAL &&
                     comparison->sides[BASE].profiles.items[0].stacks.precision == PRECISION_EXACT);
    if (!outcomes_match(comparison->sides) || warnings_find(warnings, "child-crashed"))
        return DOUBT_ENDING;
    if (warnings_find(warnings, "partial") || warnings_find(warnings, "cut") ||
        warnings_find(warnings, "damaged") ||
        (comparison->headline >= MEASURE_CALLS &&
         (warnings_find(warnings, "calls-late") || warnings_find(warnings, "calls-missed"))) ||
        (starts_with(comparison->metric.name, "peak_") &&
         warnings_find(warnings, "undetailed-peak")) ||
        (is_heap_metric_name(comparison->metric.name) &&
         (warnings_find(warnings, "heap-unseen") || warnings_find(warnings, "heap-lost"))))
        return DOUBT_INCOMPLETE;
    if (untimed_calls_hide(comparison, comparison->headline))
        return DOUBT_UNTIMED;
    if (warnings_find(warnings, "repeated-run"))
        return DOUBT_REPEATED_RUN;
    if (warnings_find(warnings, "traced"))
        return DOUBT_TRACED;
    if (headline->change.new == 0 && !is_exact)
        return DOUBT_EMPTY;
    bool spans_limit = evidence->bound > evidence->limit;
    if (evidence->blind_growth > fmax(evidence->limit - (spans_limit ? 0 : evidence->bound), 0) ||
        (spans_limit && evidence->blind_loss > evidence->limit))
        return DOUBT_BLIND_SPOT;
    if (!has_run_variance(&comparison->design) && !is_exact)
        return DOUBT_SINGLE_RUN;
    if (spans_limit)
        return DOUBT_NOISE;
    return growth_with_outliers(headline->sides) > evidence->limit ? DOUBT_OUTLIERS : DOUBT_NONE;
}

static double runs_needed(const struct evidence *evidence)
{
    const struct side *sides = evidence->comparison->sides;
    /* From the harmonic mean of the run counts; rounded up, to avoid false precision. */
    double runs = 2 / (1 / sides[BASE].runs + 1 / sides[NEW].runs),
           needed = fmax(runs * evidence->run_factor + 2, 1.5 * runs);
    if (!(needed <= MAX_SUGGESTED_RUNS))
        return 0;
    double step = needed < 20 ? 1 : needed < 200 ? 10 : 100;
    return ceil(needed / step) * step;
}

struct gate gate_decide(const struct comparison *comparison, const struct function_changes *changes,
                        const regression_vec *regressions, const struct warnings *warnings,
                        double percent)
{
    const struct change *headline = &comparison->measures[comparison->headline].change,
                        *blind = &comparison->measures[MEASURE_BLIND_SPOTS].change;
    struct evidence evidence = {comparison, .limit = percent * headline->base / 100};
    bool has_functions = comparison->headline == MEASURE_TOTAL;
    evidence.blind_growth = has_functions ? blind->high : 0;
    evidence.blind_loss = has_functions ? fmax(-growth_of(blind), 0) : 0;
    add_quantity(&evidence, (struct quantity){headline, SP_NONE, 0});
    if (has_functions)
        add_functions(&evidence, changes, regressions);

    struct quantity subject = evidence.failing.change ? evidence.failing : evidence.widest;
    struct gate gate = {.answer = GATE_FAIL,
                        .limit = evidence.limit,
                        .function = subject.function,
                        .growth = growth_of(subject.change),
                        .bound = fmax(evidence.bound, 0),
                        .is_final = evidence.is_certain};
    if (evidence.failing.change)
        return gate;
    gate.doubt = find_doubt(&evidence, warnings);
    gate.other = find_other_growth(comparison, percent);
    if (gate.other != SHOWN_MEASURES && gate.doubt < DOUBT_SINGLE_RUN)
        gate.doubt = DOUBT_OTHER_MEASURE;
    gate.answer = new_side_failed(comparison->sides) ? GATE_FAIL
                  : gate.doubt                       ? GATE_UNSURE
                                                     : GATE_PASS;
    gate.runs_needed = gate.doubt == DOUBT_NOISE ? runs_needed(&evidence) : 0;
    if (gate.doubt == DOUBT_OTHER_MEASURE) {
        const struct change *other = &comparison->measures[gate.other].change;
        gate.is_final = other->low > percent * other->base / 100;
    } else if (gate.doubt == DOUBT_BLIND_SPOT) {
        gate.is_final = blind->low > gate.limit || -blind->high > gate.limit;
    } else {
        gate.is_final = gate.doubt == DOUBT_NONE || gate.doubt > DOUBT_BLIND_SPOT;
    }
    return gate;
}
