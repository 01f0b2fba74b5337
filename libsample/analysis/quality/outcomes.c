#include "outcomes.h"

#include "libsample/profile/runs.h"

#include <signal.h>

static void count_outcome(struct outcome *outcome, const char *detail, int64_t runs, bool is_exact)
{
    outcome->detail = !outcome->runs || equal(outcome->detail, detail) ? detail : FACT_VARIOUS;
    outcome->runs += runs;
    outcome->is_lower_bound |= !is_exact;
}

static bool is_stop_signal(double number)
{
    return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP;
}

/* The facts are those of `runs` runs, which is more than 1 if a merge has folded them. */
static void count_runs_of(struct outcomes *outcomes, const struct facts *facts, int64_t runs)
{
    const struct fact_value *status = &facts->of[FACT_STATUS], *signal = &facts->of[FACT_SIGNAL];
    int64_t stopped = (int64_t)fmin(facts->of[FACT_STOPPED].number, (double)runs);
    if (!status->text && !signal->text && !stopped)
        return;
    outcomes->runs += runs;
    if (stopped)
        count_outcome(&outcomes->of[OUTCOME_STOPPED], facts->of[FACT_STOPPED_BY].text ?: "",
                      stopped, true);
    /* Being stopped explains death by the stop signal, and a failing status. */
    if (signal->text && !(stopped && is_stop_signal(signal->number)))
        count_outcome(&outcomes->of[OUTCOME_SIGNAL], signal->text, 1, runs == 1);
    if (status->text && !equal(status->text, "0") && stopped < runs)
        count_outcome(&outcomes->of[OUTCOME_STATUS], status->text, 1, runs == 1);
}

sp_error *outcomes_count(struct outcomes *outcomes, const sp_profile *profile)
{
    /* Listing the runs takes a pass over all samples, which most profiles do not need. */
    struct facts all = facts_of_profile(profile);
    if (!all.of[FACT_STATUS].text && !all.of[FACT_SIGNAL].text && !all.of[FACT_STOPPED].text)
        return NULL;
    SCOPED(runs_free) struct runs runs = {0};
    TRY(runs_find(profile, &runs));
    for (size_t i = 0; i < runs.facts.count; i++)
        count_runs_of(outcomes, &runs.facts.items[i], runs.counts.items[i]);
    return NULL;
}

bool outcomes_are_regular(const struct outcomes *outcomes)
{
    const struct outcome *failing = &outcomes->of[OUTCOME_STATUS];
    return !outcomes->of[OUTCOME_SIGNAL].runs && !outcomes->of[OUTCOME_STOPPED].runs &&
           (!failing->runs || ((failing->runs == outcomes->runs || failing->is_lower_bound) &&
                               !equal(failing->detail, FACT_VARIOUS)));
}

const char *outcomes_status(const struct outcomes *outcomes)
{
    return outcomes->of[OUTCOME_STATUS].runs ? outcomes->of[OUTCOME_STATUS].detail
           : outcomes->runs                  ? "0"
                                             : "";
}

void describe_signal(struct text *text, int number)
{
    if (sigabbrev_np(number))
        text_printf(text, "SIG%s (%s)", sigabbrev_np(number), sigdescr_np(number));
    else
        text_printf(text, "signal %d", number);
}

static void describe_outcome(struct text *text, enum outcome_kind kind, const char *detail)
{
    const char *rest = detail;
    uint64_t number;
    bool is_number = parse_decimal(&rest, &number) && !*rest && number <= UINT8_MAX;
    if (kind == OUTCOME_STOPPED) {
        text_add(text, equal(detail, STOPPED_BY_DURATION) ? "was cut short by the time limit"
                       : equal(detail, STOPPED_BY_USER)   ? "was cut short by an interrupt"
                                                          : "was cut short");
    } else if (!is_number) {
        text_add(text, kind == OUTCOME_SIGNAL ? "was killed by a signal"
                                              : "exited with a status other than 0");
    } else if (kind == OUTCOME_SIGNAL) {
        text_add(text, "was killed by ");
        describe_signal(text, (int)number);
    } else {
        text_printf(text, "exited with status %" PRIu64, number);
    }
}

sp_error *warn_of_outcomes(struct warnings *warnings, const struct outcomes *outcomes)
{
    static const char *const codes[] = {
        [OUTCOME_SIGNAL] = "signal", [OUTCOME_STATUS] = "status", [OUTCOME_STOPPED] = "stopped"};
    for (enum outcome_kind kind = 0; kind < OUTCOME_KINDS; kind++) {
        const struct outcome *outcome = &outcomes->of[kind];
        if (!outcome->runs)
            continue;
        SCOPED_TEXT text = {0};
        describe_outcome(&text, kind, outcome->detail);
        if (outcomes->runs > 1)
            text_printf(&text, " in %s%" PRId64 " of %" PRId64 " runs",
                        outcome->is_lower_bound ? "at least " : "", outcome->runs, outcomes->runs);
        TRY(text_check(&text));
        TRY(warn(warnings, codes[kind], "the command %s, so it may not have done all its work",
                 text_string(&text)));
    }
    return NULL;
}
