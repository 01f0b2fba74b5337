#include "unseen_causes.h"

#include "libsample/profile/facts.h"

enum { PERF_MAX_RATE = 50000, PTRACE_MAX_RATE = 4000, AIMED_PERCENT = 3 };

struct explanation {
    const char *words;
    const char *remedy, *ptrace_remedy; /* causes for a tool's advice; the second if it differs */
};

static const struct explanation explanations[UNSEEN_CAUSE_COUNT] = {
    [UNSEEN_UNEXPLAINED] = {.words = "for no known cause"},
    [UNSEEN_LOST] = {"in records that were lost", .remedy = "fewer-bytes"},
    [UNSEEN_THROTTLED] = {"while the kernel had paused sampling", .remedy = "lower-rate"},
    [UNSEEN_MULTIPLEXED] = {"while other events had the hardware's counters",
                            .remedy = "free-counters"},
    [UNSEEN_SHORT_LIVED] = {.words =
                                "in short-lived threads and processes, before their first sample"},
    [UNSEEN_PRIVILEGED] = {"in a set-user-id or unreadable program", .remedy = "as-root"},
    [UNSEEN_BUSY] = {"while the recorder could not get a CPU", "quieter", "perf-engine"},
    [UNSEEN_MANY_THREADS] = {"in threads that woke among many idle ones, and were noticed late",
                             NULL, "perf-engine"},
    [UNSEEN_PREEMPTED] = {"waiting for a CPU, at places that no sample shows", "quieter",
                          "perf-engine"},
    [UNSEEN_SHORT_WAITS] = {"in waits too short for their stacks to be read",
                            .remedy = "whose-waits"},
    [UNSEEN_DENIED] = {"in waits whose stacks this user may not read", .remedy = "ptrace-right"},
    [UNSEEN_SWITCHING] = {"in the kernel, switching between threads or ending them",
                          .remedy = "whole-machine"},
    [UNSEEN_TRACING] = {"in the recorder's own stops at system calls and signals", NULL,
                        "perf-engine"},
    [UNSEEN_STOLEN] = {"probably while a hypervisor had the CPU", .remedy = "quieter"},
};

/* What all of a profile's runs have in common; false or 0 where they differ. */
struct method {
    bool is_perf, is_ptrace;
    double rate;
};

static sp_error *common_fact(const sp_profile *profile, enum fact_id id, struct fact_value *value)
{
    SCOPED(interner_free) struct interner values = {0};
    TRY(fact_variants(profile, id, &values));
    *value = values.keys.count == 1 ? facts_of_profile(profile).of[id] : (struct fact_value){"", 0};
    return NULL;
}

static sp_error *find_method(const sp_profile *profile, struct method *method)
{
    struct fact_value engine, rate;
    TRY(common_fact(profile, FACT_ENGINE, &engine));
    TRY(common_fact(profile, FACT_RATE_ASKED, &rate));
    *method =
        (struct method){equal(engine.text, "perf"), equal(engine.text, "ptrace"), rate.number};
    return NULL;
}

static double round_up_to_one_digit(double number)
{
    double step = pow(10, floor(log10(number)));
    return ceil(number / step) * step;
}

/* A thread's first period is unseen, so that share falls as the rate grows. */
static void advise_rate(struct method method, double percent, struct clause *clause)
{
    if (method.rate <= 0) {
        clause->cause = "higher-rate";
        return;
    }
    if (method.rate >= PERF_MAX_RATE) {
        clause->cause = "whole-machine";
        return;
    }
    double wanted = round_up_to_one_digit(method.rate * fmax(percent / AIMED_PERCENT, 2));
    clause->rate = (uint32_t)fmin(wanted, PERF_MAX_RATE);
    clause->cause = clause->rate > PTRACE_MAX_RATE && !method.is_perf ? "perf-rate" : "this-rate";
}

static sp_error *add_cause(struct unseen_causes *causes, struct method method,
                           enum unseen_cause cause, double percent)
{
    const struct explanation *explanation = &explanations[cause];
    struct clause clause = {.cause = method.is_ptrace && explanation->ptrace_remedy
                                         ? explanation->ptrace_remedy
                                         : explanation->remedy};
    if (cause == UNSEEN_SHORT_LIVED)
        advise_rate(method, percent, &clause);
    TRY(allocated(clause.text =
                      arena_printf(&causes->arena, "%s %.0f%% %s", causes->list.count ? ";" : ":",
                                   percent, explanation->words)));
    return vec_push(&causes->list, clause);
}

sp_error *unseen_causes_explain(const struct stacks *stacks, const struct blind_spots *spots,
                                struct unseen_causes *causes)
{
    if (spots->unsampled_by_cause[UNSEEN_UNEXPLAINED] == spots->unsampled)
        return vec_push(&causes->list, (struct clause){.text = "; the cause is not known"});
    struct method method;
    TRY(find_method(stacks->profile, &method));
    int64_t left[UNSEEN_CAUSE_COUNT];
    memcpy(left, spots->unsampled_by_cause, sizeof left);
    for (size_t listed = 0; listed < UNSEEN_CAUSE_COUNT; listed++) {
        enum unseen_cause largest = 0;
        for (enum unseen_cause cause = 0; cause < UNSEEN_CAUSE_COUNT; cause++)
            largest = left[cause] > left[largest] ? cause : largest;
        double percent = stacks_percent(stacks, left[largest]);
        if (listed && percent < SLIGHT_PERCENT)
            break;
        TRY(add_cause(causes, method, largest, percent));
        left[largest] = 0;
    }
    return NULL;
}

void unseen_causes_free(struct unseen_causes *causes)
{
    vec_free(&causes->list);
    arena_free(&causes->arena);
}
