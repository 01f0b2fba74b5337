#include "gate.h"

#include "libsample/profile/conventions.h"

/* Standard errors between the truth and a boundary at which four tries in five cross it. */
#define ERRORS_TO_PASS 2.8
#define ERRORS_TO_FAIL 3.8
enum { MOST_RUNS_ADVISED = 2000 };

/* The headline, or one kind of a function's cost. */
struct quantity {
    const struct change *change;
    uint32_t function;
    double moved;
};

struct deciding {
    const struct comparison *comparison;
    double limit;
    double missed_growth, missed_loss; /* what may have left the filters' sight, or come into it */
    struct quantity failing, widest;
    double bound;
    double times_the_runs; /* that would settle every quantity */
    bool is_past_doubt;
};

static bool fails(const struct deciding *deciding, struct quantity quantity)
{
    const struct change *change = quantity.change;
    double growth = growth_of(change) - deciding->missed_loss;
    return change->verdict == VERDICT_INCREASE && quantity.moved == 0 && growth > deciding->limit;
}

/* Errors shrink with the root of the runs. Growth that may be noise may as well be none. */
static double times_to_settle(const struct change *change, double growth, double limit)
{
    double to_fail = growth > limit ? ERRORS_TO_FAIL / growth : INFINITY,
           room =
               change->verdict == VERDICT_NOISE ? limit - fmin(growth, limit) / 2 : limit - growth,
           to_pass = room > 0 ? ERRORS_TO_PASS / room : INFINITY;
    return pow(change->error * fmin(to_fail, to_pass), 2);
}

static void weigh(struct deciding *deciding, struct quantity quantity)
{
    const struct change *change = quantity.change;
    /* Cost that has moved has the noise of its callers and callees, which are weighed too. */
    double growth = growth_of(change) - quantity.moved,
           bound = quantity.moved > 0 ? growth : change->high;
    if (!deciding->widest.change || bound > deciding->bound) {
        deciding->bound = bound;
        deciding->widest = quantity;
    }
    if (bound > deciding->limit)
        deciding->times_the_runs =
            fmax(deciding->times_the_runs, times_to_settle(change, growth, deciding->limit));
    if (!fails(deciding, quantity))
        return;
    deciding->is_past_doubt |= change->low > deciding->limit;
    const struct quantity *failing = &deciding->failing;
    if (!failing->change || (failing->function != SP_NONE && change->new < failing->change->new))
        deciding->failing = quantity;
}

static struct quantity of_function(const struct function_changes *changes, enum cost_kind kind,
                                   uint32_t function)
{
    return (struct quantity){&changes->of[kind].items[function], function,
                             changes->moved[kind].items[function]};
}

/* A failure goes by its cause's name where it can, then by the total's, then by the smallest's. */
static void weigh_functions(struct deciding *deciding, const struct function_changes *changes,
                            const regression_vec *regressions)
{
    for (enum cost_kind kind = changes->shown; kind < COST_KINDS; kind++)
        for (uint32_t i = 0; i < changes->of[kind].count; i++)
            weigh(deciding, of_function(changes, kind, i));
    for (size_t i = regressions->count; i-- > 0;) {
        const struct regression *cause = &regressions->items[i];
        if (fails(deciding, of_function(changes, cause->kind, cause->function)))
            deciding->failing = of_function(changes, cause->kind, cause->function);
    }
}

static bool has_warning(const struct warnings *warnings, const char *code)
{
    vec_each (warning, &warnings->list)
        if (equal(warning->code, code))
            return true;
    return false;
}

static bool is_of_precision(const struct comparison *comparison, enum precision precision)
{
    return comparison->headline == MEASURE_TOTAL &&
           comparison->sides[BASE].profiles.items[0].stacks.precision == precision;
}

/* Of a profile from elsewhere it is not known how its run ended. */
static bool ends_alike(const struct side *sides)
{
    const char *base = outcomes_status(&sides[BASE].outcomes),
               *new = outcomes_status(&sides[NEW].outcomes);
    return outcomes_are_regular(&sides[BASE].outcomes) &&
           outcomes_are_regular(&sides[NEW].outcomes) &&
           equal(*base ? base : "0", *new ? new : "0");
}

/* The new side's runs went wrong in a way in which the base's did not. */
static bool ends_worse(const struct side *sides)
{
    return !ends_alike(sides) && outcomes_are_regular(&sides[BASE].outcomes) &&
           equal(outcomes_status(&sides[BASE].outcomes), "0");
}

/* A sum over threads grows when work is spread over more of them, so beside elapsed time it is
 * none. */
static enum measure_id find_other_growth(const struct comparison *comparison, double percent)
{
    enum measure_id most = SHOWN_MEASURES;
    for (enum measure_id id = MEASURE_ELAPSED; id < SHOWN_MEASURES; id++) {
        const struct change *change = &comparison->measures[id].change;
        if (id == comparison->headline || change->verdict != VERDICT_INCREASE ||
            growth_of(change) <= percent * change->base / 100)
            continue;
        most = id;
        percent = 100 * growth_of(change) / change->base;
    }
    return most;
}

/* Those that no number of runs would remove come first. */
static enum doubt find_doubt(const struct deciding *deciding, const struct warnings *warnings)
{
    const struct comparison *comparison = deciding->comparison;
    const struct measure *headline = &comparison->measures[comparison->headline];
    bool is_exact = is_of_precision(comparison, PRECISION_EXACT);
    if (!ends_alike(comparison->sides) || has_warning(warnings, "child-crashed"))
        return DOUBT_ENDING;
    if (has_warning(warnings, "partial") || has_warning(warnings, "cut") ||
        has_warning(warnings, "damaged") ||
        (is_heap_metric_name(comparison->metric.name) &&
         (has_warning(warnings, "heap-unseen") || has_warning(warnings, "heap-lost"))))
        return DOUBT_INCOMPLETE;
    if (has_warning(warnings, "repeated-run"))
        return DOUBT_REPEATED_RUN;
    if (headline->change.new == 0 && !is_exact)
        return DOUBT_NOTHING_NEW;
    bool is_open = deciding->bound > deciding->limit;
    if (deciding->missed_growth > fmax(deciding->limit - (is_open ? 0 : deciding->bound), 0) ||
        (is_open && deciding->missed_loss > deciding->limit))
        return DOUBT_MISSED;
    if (!sees_spread(&comparison->design) && !is_exact)
        return DOUBT_SINGLE_RUN;
    if (is_open)
        return DOUBT_NOISE;
    return growth_with_odd_runs(headline->sides) > deciding->limit ? DOUBT_ODD_RUNS : DOUBT_NONE;
}

static double runs_needed(const struct deciding *deciding)
{
    const struct side *sides = deciding->comparison->sides;
    double runs = 2 / (1 / sides[BASE].runs + 1 / sides[NEW].runs),
           needed = fmax(runs * deciding->times_the_runs + 2, 1.5 * runs);
    if (!(needed <= MOST_RUNS_ADVISED))
        return 0;
    double step = needed < 20 ? 1 : needed < 200 ? 10 : 100;
    return ceil(needed / step) * step;
}

struct gate gate_decide(const struct comparison *comparison, const struct function_changes *changes,
                        const regression_vec *regressions, const struct warnings *warnings,
                        double percent)
{
    const struct change *headline = &comparison->measures[comparison->headline].change,
                        *missed = &comparison->measures[MEASURE_MISSED].change;
    struct deciding deciding = {comparison, .limit = percent * headline->base / 100};
    bool has_parts = comparison->headline == MEASURE_TOTAL;
    deciding.missed_growth = has_parts ? missed->high : 0;
    deciding.missed_loss = has_parts ? fmax(-growth_of(missed), 0) : 0;
    weigh(&deciding, (struct quantity){headline, SP_NONE, 0});
    if (has_parts)
        weigh_functions(&deciding, changes, regressions);

    struct quantity subject = deciding.failing.change ? deciding.failing : deciding.widest;
    struct gate gate = {.answer = GATE_FAIL,
                        .limit = deciding.limit,
                        .function = subject.function,
                        .growth = growth_of(subject.change),
                        .bound = fmax(deciding.bound, 0),
                        .is_final = deciding.is_past_doubt};
    if (deciding.failing.change)
        return gate;
    gate.doubt = find_doubt(&deciding, warnings);
    gate.other = find_other_growth(comparison, percent);
    if (gate.other != SHOWN_MEASURES && gate.doubt < DOUBT_SINGLE_RUN)
        gate.doubt = DOUBT_OTHER_MEASURE;
    gate.answer = ends_worse(comparison->sides) ? GATE_FAIL : gate.doubt ? GATE_UNSURE : GATE_PASS;
    gate.runs_needed = gate.doubt == DOUBT_NOISE ? runs_needed(&deciding) : 0;
    gate.is_final = gate.doubt == DOUBT_OTHER_MEASURE
                        ? comparison->measures[gate.other].change.low >
                              percent * comparison->measures[gate.other].change.base / 100
                    : gate.doubt == DOUBT_MISSED
                        ? missed->low > gate.limit || -missed->high > gate.limit
                        : gate.doubt == DOUBT_NONE || gate.doubt > DOUBT_MISSED;
    return gate;
}
