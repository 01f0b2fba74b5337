#include "summary.h"

#include "libsample/analysis/select/units.h"
#include "libsample/profile/conventions.h"
#include "tools/common/shorten.h"

#include <ctype.h>

enum { MAX_NAME_WIDTH = 80 };

#define NEW_SIDE_FAILED "new runs crashed, failed or were cut short, while all base runs succeeded"

const char *gate_name(enum gate_answer answer)
{
    return answer == GATE_PASS ? "pass" : answer == GATE_FAIL ? "fail" : "unsure";
}

size_t measures_in_order(const struct diff *diff, const struct measure *measures[MEASURE_COUNT])
{
    const struct comparison *comparison = &diff->comparison;
    size_t count = 0;
    measures[count++] = &comparison->measures[comparison->headline];
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++)
        if (id != comparison->headline && id != MEASURE_BLIND_SPOTS &&
            comparison->measures[id].is_known)
            measures[count++] = &comparison->measures[id];
    return count;
}

static const char *verdict_text(const struct change *change)
{
    if (change->verdict != VERDICT_NOISE)
        return change->verdict == VERDICT_INCREASE ? "an increase" : "a decrease";
    if (change->low < 0 && change->high > 0)
        return "within noise";
    return change->low == change->high ? "no change" : "not significant";
}

void describe_measure(const struct measure *measure, struct text *line)
{
    const struct change *change = &measure->change;
    /* Capitalizes phrases, but not a metric's own name such as inuse_space. */
    bool is_phrase = strchr(measure->title, ' ');
    text_printf(line, "%c%s per run: %s to %s, %s",
                is_phrase ? toupper((unsigned char)*measure->title) : *measure->title,
                measure->title + 1, format_value(change->base, measure->unit).text,
                format_value(change->new, measure->unit).text, verdict_text(change));
    if (change->base > 0)
        text_printf(line, " (%+.1f%%; 95%% CI %+.1f%% to %+.1f%%)",
                    100 * growth_of(change) / change->base, 100 * change->low / change->base,
                    100 * change->high / change->base);
}

static const struct measure *headline_of(const struct diff *diff)
{
    return &diff->comparison.measures[diff->comparison.headline];
}

static bool gates_total(const struct diff *diff)
{
    return diff->comparison.headline == MEASURE_TOTAL;
}

static const char *change_of_time(const struct change *median, const struct change *tail)
{
    if (median->verdict == VERDICT_NOISE)
        return tail->verdict == VERDICT_NOISE
                   ? "no change in a call's time stands out from the noise"
               : tail->verdict == VERDICT_INCREASE ? "only its slowest calls are slower"
                                                   : "only its slowest calls are faster";
    if (tail->verdict != VERDICT_NOISE && tail->verdict != median->verdict)
        return median->verdict == VERDICT_INCREASE
                   ? "a typical call is slower, but the slowest are faster"
                   : "a typical call is faster, but the slowest are slower";
    return median->verdict == VERDICT_INCREASE ? "each call is slower" : "each call is faster";
}

void describe_timed_calls(const struct diff *diff, struct text *line)
{
    const struct measure *measures = diff->comparison.measures;
    const struct change *calls = &measures[MEASURE_CALLS].change;
    if (!diff->comparison.timed_function)
        return;
    add_shortened(line, diff->comparison.timed_function, MAX_NAME_WIDTH);
    text_add(line, !measures[MEASURE_CALLS].is_known    ? " has uncounted calls"
                   : calls->verdict == VERDICT_INCREASE ? " is called more often"
                   : calls->verdict == VERDICT_DECREASE ? " is called less often"
                   : calls->base == calls->new          ? " is called equally often"
                                                        : " is called as often, within noise");
    if (measures[MEASURE_P50].is_known)
        text_printf(line, ", and %s",
                    change_of_time(&measures[MEASURE_P50].change, &measures[MEASURE_P99].change));
    text_add(line, ".");
}

static void add_subject(const struct diff *diff, size_t width, struct text *line)
{
    if (diff->gate.function != SP_NONE)
        add_shortened(line, row_of(diff, diff->gate.function)->name, width);
    else
        text_printf(line, "%s%s", diff->comparison.headline == MEASURE_ELAPSED ? "" : "the ",
                    gates_total(diff) ? "total" : headline_of(diff)->title);
}

static void add_limit(const struct diff *diff, struct text *line)
{
    text_printf(line, "%g%% of the base%s", diff->fail_above, gates_total(diff) ? " total" : "'s");
}

void describe_failure(const struct diff *diff, struct text *line)
{
    if (diff->gate.doubt == DOUBT_ENDING)
        return text_add(line, NEW_SIDE_FAILED);
    add_subject(diff, SIZE_MAX, line);
    text_add(line, " has grown by more than ");
    add_limit(diff, line);
}

/* "12 ms (3.5%)". */
static void add_amount(const struct diff *diff, double amount, struct text *line)
{
    const struct measure *headline = headline_of(diff);
    text_add(line, format_value(amount, headline->unit).text);
    if (headline->change.base > 0)
        text_printf(line, " (%.1f%%)", 100 * amount / headline->change.base);
}

static void describe_noise(const struct diff *diff, struct text *line)
{
    text_add(line, "noise could hide growth of up to ");
    add_amount(diff, diff->gate.bound, line);
    if (diff->gate.runs_needed > 0)
        text_printf(line, ". About %.0f runs per side would decide it", diff->gate.runs_needed);
    else
        text_add(line, ". At this noise level, even many more runs may not decide it");
}

static void describe_doubt(const struct diff *diff, struct text *line)
{
    static const char *const reasons[] = {
        [DOUBT_OUTLIERS] = "the new side exceeds it only if its outliers are included. About twice "
                           "the runs would show whether the build causes them",
        [DOUBT_SINGLE_RUN] = "run-to-run variance is unknown with one run or sum per side. Record "
                             "about 10 runs per side (sprec --repeat 10, or spdiff --run)",
        [DOUBT_EMPTY] = "the new side has no samples. Was the code renamed, inlined or stripped, "
                        "or the run too short?",
        [DOUBT_INCOMPLETE] = "a profile is incomplete (see the warnings); record it again",
        [DOUBT_ENDING] = "runs crashed, were cut short or exited differently (see the warnings), "
                         "so the sides may not have done the same work",
        [DOUBT_UNTIMED] = "the untimed calls could change this percentile; the ptrace engine sees "
                          "more of their ends",
        [DOUBT_TRACED] = "only one side was slowed by ptrace; use spdiff --run, or record both "
                         "with the same --engine",
        [DOUBT_REPEATED_RUN] = "a side contains a duplicate run; pass each run only once",
    };
    const struct measure *headline = headline_of(diff);
    const struct change *blind = &diff->comparison.measures[MEASURE_BLIND_SPOTS].change;
    if (diff->gate.doubt == DOUBT_NOISE)
        describe_noise(diff, line);
    else if (diff->gate.doubt == DOUBT_OTHER_MEASURE)
        text_printf(line, "%s, which is not gated, has grown by more than %g%%",
                    diff->comparison.measures[diff->gate.other].title, diff->fail_above);
    else if (diff->gate.doubt == DOUBT_BLIND_SPOT)
        text_printf(line, "stacks that may hide a function went from %s to %s (+/- %s)%s",
                    format_value(blind->base, headline->unit).text,
                    format_value(blind->new, headline->unit).text,
                    format_value(blind->high - growth_of(blind), headline->unit).text,
                    diff->comparison.is_filtered
                        ? ". See the warnings, and compare without any filter"
                        : "");
    else
        text_add(line, reasons[diff->gate.doubt]);
}

void describe_gate(const struct diff *diff, struct text *line)
{
    const struct gate *gate = &diff->gate;
    if (gate->answer == GATE_FAIL && gate->doubt == DOUBT_ENDING)
        return text_add(line, "Gate: fail, because " NEW_SIDE_FAILED ".");
    text_printf(line, "Gate: %s. The limit is ", gate_name(gate->answer));
    add_limit(diff, line);
    if (!gates_total(diff))
        text_printf(line, " %s", headline_of(diff)->title);
    if (gate->answer == GATE_UNSURE) {
        text_add(line, "; ");
        describe_doubt(diff, line);
    } else if (gate->answer == GATE_FAIL) {
        text_add(line, ", and ");
        add_subject(diff, MAX_NAME_WIDTH, line);
        text_add(line, " has grown by ");
        add_amount(diff, gate->growth, line);
    } else if (gate->bound == 0) {
        text_add(line, ", and any growth is ruled out");
    } else {
        text_add(line, ", and growth of more than ");
        add_amount(diff, gate->bound, line);
        text_add(line, " is ruled out");
    }
    text_add(line, ends_with(text_string(line), "?") ? "" : ".");
}

/* More waits need another fix than longer ones. */
static void describe_call(const struct call_cause *call, const char *unit, struct text *line)
{
    bool is_fault = equal(call->name, CALL_PAGE_FAULT);
    text_add(line, is_fault       ? " Most of that is in page faults"
                   : call->is_new ? " Most of that is in a new system call, "
                                  : " Most of that is in the system call ");
    add_shortened(line, is_fault ? "" : call->name, MAX_NAME_WIDTH);
    if (call->resource) {
        text_add(line, " on ");
        add_shortened(line, call->resource, MAX_NAME_WIDTH);
    }
    text_printf(line, ": %s to %s", format_value(call->time.base, unit).text,
                format_value(call->time.new, unit).text);
    if (call->waits.new >= 0.5)
        text_printf(line, ", and about %.0f to %.0f waits", call->waits.base, call->waits.new);
    text_add(line, " per run.");
}

void describe_regression(const struct diff *diff, const struct regression *regression,
                         struct text *line)
{
    const struct change *change =
        &diff->by_function.of[regression->kind].items[regression->function];
    const char *unit = diff->comparison.metric.unit;
    text_add(line, "Cause: ");
    add_shortened(line, row_of(diff, regression->function)->name, MAX_NAME_WIDTH);
    text_printf(line, ", %s cost %s (95%% CI %s to %s)",
                regression->kind == COST_SELF ? "self" : "inclusive",
                format_change(growth_of(change), unit).text, format_change(change->low, unit).text,
                format_change(change->high, unit).text);
    if (regression->line)
        text_printf(line, ", largest at %s:%" PRId64, base_name(regression->file),
                    regression->line);
    if (regression->callee != SP_NONE) {
        text_add(line, regression->is_new_call ? ", in a new call to " : ", in its calls to ");
        add_shortened(line, row_of(diff, regression->callee)->name, MAX_NAME_WIDTH);
    }
    text_add(line, ".");
    if (regression->call.name)
        describe_call(&regression->call, unit, line);
}

void describe_all(const struct diff *diff, struct text *lines)
{
    const struct measure *measures[MEASURE_COUNT];
    for (size_t i = 0, count = measures_in_order(diff, measures); i < count; i++) {
        describe_measure(measures[i], lines);
        text_add(lines, "\n");
    }
    describe_timed_calls(diff, lines);
    text_add(lines, diff->comparison.timed_function ? "\n" : "");
    if (has_gate(diff)) {
        describe_gate(diff, lines);
        text_add(lines, "\n");
    }
    vec_each (regression, &diff->regressions) {
        describe_regression(diff, regression, lines);
        text_add(lines, "\n");
    }
}
