#include "words.h"

#include "libsample/analysis/select/units.h"
#include "tools/common/shorten.h"

#include <ctype.h>

enum { NAME_IN_PROSE = 80 };

#define ENDS_WORSE \
    "the new side has runs that crashed, failed or were cut short, and the base has none"

const char *gate_name(enum gate_answer answer)
{
    return answer == GATE_PASS ? "pass" : answer == GATE_FAIL ? "fail" : "unsure";
}

void add_name(struct text *line, const char *name, size_t width)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, name, ESCAPE_PLAIN);
    add_shortened(line, text_string(&plain), width);
}

size_t measures_in_order(const struct diff *diff, const struct measure *measures[SHOWN_MEASURES])
{
    const struct comparison *comparison = &diff->comparison;
    size_t count = 0;
    measures[count++] = &comparison->measures[comparison->headline];
    for (enum measure_id id = 0; id < SHOWN_MEASURES; id++)
        if (id != comparison->headline && comparison->measures[id].is_known)
            measures[count++] = &comparison->measures[id];
    return count;
}

static const char *verdict_in_words(const struct change *change)
{
    if (change->verdict != VERDICT_NOISE)
        return change->verdict == VERDICT_INCREASE ? "an increase" : "a decrease";
    if (change->low < 0 && change->high > 0)
        return "within noise";
    return change->low == change->high ? "no change" : "too noisy to tell";
}

void describe_measure(const struct measure *measure, struct text *line)
{
    const struct change *change = &measure->change;
    /* A metric's own name, such as inuse_space, keeps its spelling. */
    bool is_phrase = strchr(measure->title, ' ');
    text_printf(line, "%c%s per run: %s to %s, %s",
                is_phrase ? toupper((unsigned char)*measure->title) : *measure->title,
                measure->title + 1, format_value(change->base, measure->unit).text,
                format_value(change->new, measure->unit).text, verdict_in_words(change));
    if (change->base > 0)
        text_printf(line, " (%+.1f%%; 95%% interval %+.1f%% to %+.1f%%)",
                    100 * growth_of(change) / change->base, 100 * change->low / change->base,
                    100 * change->high / change->base);
}

static const struct measure *headline_of(const struct diff *diff)
{
    return &diff->comparison.measures[diff->comparison.headline];
}

static bool is_of_elapsed(const struct diff *diff)
{
    return diff->comparison.headline == MEASURE_ELAPSED;
}

static void add_subject(const struct diff *diff, size_t width, struct text *line)
{
    if (diff->gate.function != SP_NONE)
        add_name(line, row_of(diff, diff->gate.function)->name, width);
    else
        text_add(line, is_of_elapsed(diff) ? "elapsed time" : "the total");
}

static void add_limit(const struct diff *diff, struct text *line)
{
    text_printf(line, "%g%% of the base%s", diff->fail_above,
                is_of_elapsed(diff) ? "'s" : " total");
}

void describe_failure(const struct diff *diff, struct text *line)
{
    if (diff->gate.doubt == DOUBT_ENDING)
        return text_add(line, ENDS_WORSE);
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
    text_add(line, "growth of up to ");
    add_amount(diff, diff->gate.bound, line);
    text_add(line, " could be hiding");
    if (diff->gate.runs_needed > 0)
        text_printf(line, ". About %.0f runs a side would settle it", diff->gate.runs_needed);
    else
        text_add(line, ". Even many more runs may not settle it, at this limit and this noise");
}

static void describe_doubt(const struct diff *diff, struct text *line)
{
    static const char *const reasons[] = {
        [DOUBT_ODD_RUNS] = "the usual runs are within it, but with its odd runs the new side is "
                           "not. About twice the runs would show whether the build causes them",
        [DOUBT_SINGLE_RUN] = "one run or sum a side cannot show how much runs vary. About 10 runs "
                             "a side would show that (sprec --repeat 10, or spdiff --run)",
        [DOUBT_NOTHING_NEW] = "the new side has no samples to judge; was the code renamed, "
                              "inlined or stripped, or the run too short?",
        [DOUBT_INCOMPLETE] = "a profile lacks part of its run (see the warnings); record it again",
        [DOUBT_ENDING] = "runs crashed, were cut short or ended in different ways (see the "
                         "warnings), so the sides may not have done the same work",
        [DOUBT_REPEATED_RUN] = "a side has the same run more than once; give each run once",
    };
    const struct measure *headline = headline_of(diff);
    const struct change *missed = &diff->comparison.measures[MEASURE_MISSED].change;
    if (diff->gate.doubt == DOUBT_NOISE)
        describe_noise(diff, line);
    else if (diff->gate.doubt == DOUBT_OTHER_MEASURE)
        text_printf(line, "%s has grown by more than %g%%, though",
                    diff->comparison.measures[diff->gate.other].title, diff->fail_above);
    else if (diff->gate.doubt == DOUBT_MISSED)
        text_printf(line,
                    "cut, unseen or unnamed stacks cannot match the filter, and they went from %s "
                    "to %s (give or take %s). Compare without the filter, or see the warnings",
                    format_value(missed->base, headline->unit).text,
                    format_value(missed->new, headline->unit).text,
                    format_value(missed->high - growth_of(missed), headline->unit).text);
    else
        text_add(line, reasons[diff->gate.doubt]);
}

void describe_gate(const struct diff *diff, struct text *line)
{
    const struct gate *gate = &diff->gate;
    if (gate->answer == GATE_FAIL && gate->doubt == DOUBT_ENDING)
        return text_add(line, "Gate: fail, as " ENDS_WORSE ".");
    text_printf(line, "Gate: %s. The limit is ", gate_name(gate->answer));
    add_limit(diff, line);
    text_add(line, is_of_elapsed(diff) ? " elapsed time" : "");
    if (gate->answer == GATE_UNSURE) {
        text_add(line, "; ");
        describe_doubt(diff, line);
    } else if (gate->answer == GATE_FAIL) {
        text_add(line, ", and ");
        add_subject(diff, NAME_IN_PROSE, line);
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

void describe_regression(const struct diff *diff, const struct regression *regression,
                         struct text *line)
{
    const struct change *change =
        &diff->by_function.of[regression->kind].items[regression->function];
    const char *unit = diff->comparison.metric.unit;
    text_add(line, "Cause: ");
    add_name(line, row_of(diff, regression->function)->name, NAME_IN_PROSE);
    text_printf(line, ", %s %s (%s to ", format_change(growth_of(change), unit).text,
                regression->kind == COST_SELF ? "in itself" : "with its callees",
                format_change(change->low, unit).text);
    text_printf(line, "%s)", format_change(change->high, unit).text);
    if (regression->line)
        text_printf(line, ", most at %s:%" PRId64, base_name(regression->file), regression->line);
    if (regression->callee != SP_NONE) {
        text_add(line, regression->is_new_call ? ", in a new call to " : ", in its calls to ");
        add_name(line, row_of(diff, regression->callee)->name, NAME_IN_PROSE);
    }
    text_add(line, ".");
}

void describe_all(const struct diff *diff, struct text *lines)
{
    const struct measure *measures[SHOWN_MEASURES];
    for (size_t i = 0, count = measures_in_order(diff, measures); i < count; i++) {
        describe_measure(measures[i], lines);
        text_add(lines, "\n");
    }
    if (has_gate(diff)) {
        describe_gate(diff, lines);
        text_add(lines, "\n");
    }
    vec_each (regression, &diff->regressions) {
        describe_regression(diff, regression, lines);
        text_add(lines, "\n");
    }
}
