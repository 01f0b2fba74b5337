#include "explanation.h"

#include "builds.h"

#include "libsample/analysis/diff/student.h"

#include <math.h>

/* A caller stands for a change if this much of it lies below; the deepest such one is named. */
#define EXPLAINED_SHARE 0.75
enum { MAX_SELF_ROWS = 3 };

/* A cost's share of the total, over a window's bins, each weighted by its total. */
struct share {
    double mean, squares;
};

struct function_shares {
    struct share of[HISTORY_COSTS][2];
    double in_bin[HISTORY_COSTS];
};

struct explanation {
    const struct cost_history *history;
    const struct bins *bins;
    struct history_change *change;
    struct function_shares *functions;
    id_vec present;
    double totals[2], samples[2];
    double counts[2]; /* of bins; less if their weights differ */
    double critical, common_factor;
    size_t voters; /* functions with a self cost on both sides; one alone cannot show load */
    VEC(struct changed_function) found;
};

static void explanation_free(struct explanation *explanation)
{
    free(explanation->functions);
    vec_free(&explanation->present);
    vec_free(&explanation->found);
}

#define each_bin(bin, explanation, side)                                                   \
    for (const struct bin *bin =                                                           \
             (explanation)->bins->list.items + (explanation)->change->windows[side].first; \
         bin < (explanation)->bins->list.items + (explanation)->change->windows[side].end; bin++)

static sp_error *add_bin(struct explanation *explanation, const struct bin *bin, int side,
                         double weight)
{
    each_part (part, explanation->bins, bin)
        each_entry (entry, part->slice) {
            struct function_shares *own = &explanation->functions[entry->function];
            if (entry->line)
                continue;
            if (own->in_bin[INCLUSIVE_COST] + own->of[INCLUSIVE_COST][EARLIER].mean +
                    own->of[INCLUSIVE_COST][LATER].mean ==
                0)
                TRY(vec_push(&explanation->present, entry->function));
            for (enum history_cost cost = 0; cost < HISTORY_COSTS; cost++)
                own->in_bin[cost] += entry->costs[cost] * part->to_rate / bin->total;
        }
    vec_each (id, &explanation->present)
        for (enum history_cost cost = 0; cost < HISTORY_COSTS; cost++) {
            struct function_shares *own = &explanation->functions[*id];
            own->of[cost][side].mean += weight * own->in_bin[cost];
            own->of[cost][side].squares += weight * own->in_bin[cost] * own->in_bin[cost];
            own->in_bin[cost] = 0;
        }
    return NULL;
}

static sp_error *measure_window(struct explanation *explanation, int side)
{
    double seconds = 0, sum = 0, squared_weights = 0;
    each_bin (bin, explanation, side) {
        seconds += bin_seconds(bin);
        sum += bin->total * bin_seconds(bin);
        explanation->samples[side] += bin->samples;
        explanation->change->recordings[side] += bin->recordings * bin_seconds(bin);
    }
    each_bin (bin, explanation, side) {
        double weight = bin->total > 0 ? bin->total * bin_seconds(bin) / sum : 0;
        squared_weights += weight * weight;
        if (weight > 0)
            TRY(add_bin(explanation, bin, side, weight));
    }
    explanation->totals[side] = sum / seconds;
    explanation->counts[side] = sum > 0 ? 1 / squared_weights : 1;
    explanation->change->recordings[side] /= seconds;
    return NULL;
}

static double standard_error(const struct explanation *explanation, const struct share shares[2])
{
    double variance = 0, larger = fmax(shares[EARLIER].mean * (1 - shares[EARLIER].mean),
                                       shares[LATER].mean * (1 - shares[LATER].mean));
    for (int side = EARLIER; side <= LATER; side++)
        variance += fmax((shares[side].squares - pow(shares[side].mean, 2)) /
                             fmax(explanation->counts[side] - 1, 1),
                         explanation->samples[side] > 0 ? larger / explanation->samples[side] : 0);
    return sqrt(fmax(variance, 0));
}

struct vote {
    double factor, weight;
};

static int compare_votes(const void *left, const void *right)
{
    return COMPARE(((const struct vote *)left)->factor, ((const struct vote *)right)->factor);
}

/* The factor by which most functions grew: a median, weighted by each one's precision. "No change"
 * gets as many votes as the largest function, which therefore cannot pass for the load alone.
 */
static sp_error *find_common_factor(struct explanation *explanation)
{
    SCOPED_VEC(struct vote) votes = {0};
    struct vote unchanged = {1, 0};
    double sum = 0;
    vec_each (id, &explanation->present) {
        const struct share *self = explanation->functions[*id].of[SELF_COST];
        double weight = sqrt(fmin(self[EARLIER].mean, self[LATER].mean));
        if (weight <= 0)
            continue;
        TRY(vec_push(&votes, (struct vote){self[LATER].mean * explanation->totals[LATER] /
                                               (self[EARLIER].mean * explanation->totals[EARLIER]),
                                           weight}));
        unchanged.weight = fmax(unchanged.weight, weight);
        sum += weight;
    }
    explanation->voters = votes.count;
    TRY(vec_push(&votes, unchanged));
    vec_sort(&votes, compare_votes);
    const struct vote *vote = votes.items;
    for (double left = (sum + unchanged.weight) / 2 - vote->weight;
         left > 0 && vote < vec_last(&votes);)
        left -= (++vote)->weight;
    explanation->common_factor = vote->factor;
    return NULL;
}

/* A function has changed only if it did so both in itself and against the others: a fixed cost
 * loses share under more load. */
static sp_error *test_function(struct explanation *explanation, uint32_t id, enum history_cost cost)
{
    const struct share *shares = explanation->functions[id].of[cost];
    const double *totals = explanation->totals;
    struct changed_function found = {
        id, cost,
        .rates = {shares[EARLIER].mean * totals[EARLIER], shares[LATER].mean * totals[LATER]}};
    double growth = found.rates[LATER] - found.rates[EARLIER],
           excess = found.rates[LATER] - explanation->common_factor * found.rates[EARLIER];
    found.excess = growth * excess <= 0 ? 0 : fabs(growth) < fabs(excess) ? growth : excess;
    double error = explanation->critical * standard_error(explanation, shares);
    return fabs(found.excess) >=
                       fmax(totals[EARLIER], totals[LATER]) * fmax(error, MIN_CHANGE_SHARE) &&
                   fabs(shares[LATER].mean - shares[EARLIER].mean) > error
               ? vec_push(&explanation->found, found)
               : NULL;
}

static sp_error *find_line(const struct explanation *explanation, struct changed_function *function)
{
    SCOPED(int_map_free) struct int_map index = {0};
    SCOPED_VEC(double) growths = {0};
    for (int side = EARLIER; side <= LATER; side++) {
        struct window window = explanation->change->windows[side];
        double weight = copysign(1, function->excess) / (double)(window.end - window.first) *
                        (side == LATER ? 1 : -explanation->common_factor);
        each_bin (bin, explanation, side)
            each_part (part, explanation->bins, bin)
                each_entry (entry, part->slice) {
                    if (entry->function != function->function || !entry->line)
                        continue;
                    if (int_map_get(&index, (uint64_t)entry->line) == NO_ID)
                        TRY(int_map_put(&index, (uint64_t)entry->line, growths.count));
                    TRY(vec_extend_to(&growths, index.entries.count));
                    growths.items[int_map_get(&index, (uint64_t)entry->line)] +=
                        weight * entry->costs[SELF_COST] * part->to_rate;
                }
    }
    double most = 0;
    for (size_t i = 0; i < growths.count; i++)
        if (growths.items[i] > most) {
            most = growths.items[i];
            function->line = (int64_t)index.entries.items[i].key;
        }
    return NULL;
}

static double larger_rate(const struct changed_function *function)
{
    return fmax(function->rates[EARLIER], function->rates[LATER]);
}

/* The largest first. Ids depend on the order in which files were read, so names break ties. */
static int compare_found(const void *left, const void *right, void *context)
{
    const struct changed_function *a = left, *b = right;
    const struct row *rows = ((const struct cost_history *)context)->functions.items;
    return 2 * COMPARE(fabs(b->excess), fabs(a->excess)) + COMPARE(a->cost, b->cost)
               ?: strcmp(rows[a->function].name, rows[b->function].name);
}

/* Names the functions that moved in one direction: those whose own code did, and before them their
 * deepest common caller, if it tells more. One that mostly stayed as it was, such as main, does
 * not, unless they explain too little. */
static sp_error *name_functions(struct explanation *explanation, double direction)
{
    const struct changed_function *caller = NULL, *selves[MAX_SELF_ROWS];
    size_t count = 0;
    double most = 0, by_selves = 0;
    vec_each (found, &explanation->found) {
        double excess = direction * found->excess;
        if (excess <= 0)
            continue;
        most = fmax(most, excess);
        if (excess >= EXPLAINED_SHARE * most &&
            (!caller || larger_rate(found) < larger_rate(caller)))
            caller = found;
        if (found->cost == SELF_COST && count < MAX_SELF_ROWS) {
            selves[count++] = found;
            by_selves += excess;
        }
    }
    bool names_caller = caller && caller->cost == INCLUSIVE_COST &&
                        (2 * by_selves < most || 2 * fabs(caller->excess) > larger_rate(caller));
    __typeof__(&explanation->change->functions) named = &explanation->change->functions;
    if (names_caller)
        TRY(vec_push(named, *caller));
    for (size_t i = 0; i < count; i++) {
        TRY(vec_push(named, *selves[i]));
        TRY(find_line(explanation, vec_last(named)));
    }
    explanation->change->size = fmax(explanation->change->size, most);
    return NULL;
}

static void judge_total(struct explanation *explanation, bool considers_load)
{
    struct history_change *change = explanation->change;
    const double *means = explanation->totals;
    if (!change->total_stepped)
        memcpy(change->totals, means, sizeof change->totals);
    double step = change->totals[LATER] - change->totals[EARLIER];
    if (!change->total_stepped || !considers_load)
        return;
    if (change->functions.count) {
        /* The step's own figures are free of the drift that lies between the two windows. */
        change->load_factor = explanation->common_factor * change->totals[LATER] /
                              change->totals[EARLIER] * means[EARLIER] / means[LATER];
        double by_load = (change->load_factor - 1) * change->totals[EARLIER];
        change->verdict =
            isfinite(by_load) && by_load / step > 0.5 ? TOTAL_BY_LOAD : TOTAL_EXPLAINED;
        return;
    }
    /* Had half of the total caused the step, its share would have moved by half the step. */
    double shift = fabs(step) / fmax(change->totals[EARLIER], change->totals[LATER]) / 2,
           error = standard_error(explanation, (struct share[]){{0.5, 0.25}, {0.5, 0.25}});
    change->verdict = explanation->voters > 1 && shift > explanation->critical * error
                          ? TOTAL_BY_LOAD
                          : TOTAL_UNEXPLAINED;
    change->load_factor = change->totals[LATER] / change->totals[EARLIER];
    change->size = fabs(step);
}

sp_error *explain_change(const struct cost_history *history, const struct bins *bins,
                         const bool *wanted, struct history_change *change)
{
    SCOPED(explanation_free) struct explanation explanation = {history, bins, .change = change};
    TRY(allocate(explanation.functions, history->functions.count));
    TRY(measure_window(&explanation, EARLIER));
    TRY(measure_window(&explanation, LATER));
    TRY(find_common_factor(&explanation));
    /* Only functions of MIN_CHANGE_SHARE can be reported: about its inverse, for each cost. */
    explanation.critical =
        student_t(FALSE_CHANGE_RATE * MIN_CHANGE_SHARE / HISTORY_COSTS,
                  fmax(explanation.counts[EARLIER] + explanation.counts[LATER] - 2, 8));
    vec_each (id, &explanation.present)
        for (enum history_cost cost = 0; cost < HISTORY_COSTS && (!wanted || wanted[*id]); cost++)
            TRY(test_function(&explanation, *id, cost));
    vec_sort_with(&explanation.found, compare_found, history);
    double first =
        explanation.totals[LATER] < explanation.totals[EARLIER] && change->total_stepped ? -1 : 1;
    TRY(name_functions(&explanation, first));
    TRY(name_functions(&explanation, -first));
    judge_total(&explanation, !wanted);
    return compare_builds(history, bins, change);
}
