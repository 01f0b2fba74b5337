#include "causes.h"

#include "libsample/profile/facts.h"

/* The engines' highest rates, in Hz. */
enum { PERF_MAX_RATE = 50000, PTRACE_MAX_RATE = 4000 };
/* The suggested rate should leave about this share unsampled. */
enum { TARGET_PERCENT = 3 };

struct explanation {
    const char *words;
    const char *remedy, *ptrace_remedy; /* advice keys; the second is NULL if it is the same */
};

static const struct explanation explanations[UNSAMPLED_CAUSE_COUNT] = {
    [UNSAMPLED_UNEXPLAINED] = {.words = "for no known cause"},
    [UNSAMPLED_LOST] = {"in records that were lost", .remedy = "lost"},
    [UNSAMPLED_THROTTLED] = {"while the kernel had paused sampling", .remedy = "throttled"},
    [UNSAMPLED_MULTIPLEXED] = {"while other events had the hardware counters",
                               .remedy = "free-counters"},
    [UNSAMPLED_SHORT_LIVED] = {.words = "in short-lived threads and processes"},
    [UNSAMPLED_PRIVILEGED] = {"in a set-user-id or unreadable program", .remedy = "as-root"},
    [UNSAMPLED_BUSY] = {"while the recorder could not get a CPU", "quieter", "perf-engine"},
    [UNSAMPLED_MANY_THREADS] = {"in threads noticed late among many idle ones", NULL,
                                "perf-engine"},
    [UNSAMPLED_PREEMPTED] = {"waiting for a CPU, at unknown stacks", "quieter", "perf-engine"},
    [UNSAMPLED_SHORT_WAITS] = {"in waits too short to sample", .remedy = "whose-waits"},
    [UNSAMPLED_DENIED] = {"in waits whose stacks this user may not read", .remedy = "ptrace-right"},
    [UNSAMPLED_SWITCHING] = {"in the kernel, switching or ending threads",
                             .remedy = "whole-machine"},
    [UNSAMPLED_TRACING] = {"in ptrace stops at system calls and signals", NULL, "perf-engine"},
    [UNSAMPLED_STOLEN] = {"probably while a hypervisor had the CPU", .remedy = "quieter"},
    [UNSAMPLED_BREAKPOINTS] = {.words = "in the breakpoints that time calls"},
    [UNSAMPLED_KERNEL_WORKER] = {"in the kernel's worker threads, such as io_uring's",
                                 .remedy = "kernel-workers"},
};

/* The value that all runs have for a fact; "" and 0 if they differ. */
static sp_error *common_fact(const sp_profile *profile, enum fact_id id, struct fact_value *value)
{
    SCOPED(interner_free) struct interner values = {0};
    TRY(fact_variants(profile, id, &values));
    *value = values.keys.count == 1 ? facts_of_profile(profile).of[id] : (struct fact_value){"", 0};
    return NULL;
}

static double round_up_to_one_digit(double number)
{
    double step = pow(10, floor(log10(number)));
    return ceil(number / step) * step;
}

/* A thread's first period is unsampled, so that share falls as the rate grows. */
static void advise_rate(const char *engine, double rate, double percent, struct clause *clause)
{
    if (rate <= 0 || rate >= PERF_MAX_RATE) {
        clause->cause = rate <= 0 ? "higher-rate" : "whole-machine";
        return;
    }
    double wanted = round_up_to_one_digit(rate * fmax(percent / TARGET_PERCENT, 2));
    clause->rate = (uint32_t)fmin(wanted, PERF_MAX_RATE);
    clause->cause =
        clause->rate > PTRACE_MAX_RATE && !equal(engine, "perf") ? "perf-rate" : "this-rate";
}

sp_error *explain_unsampled(const struct stacks *stacks, const struct blind_spots *spots,
                            struct arena *arena, clause_vec *causes)
{
    if (spots->unsampled_by_cause[UNSAMPLED_UNEXPLAINED] == spots->unsampled)
        return vec_push(causes, (struct clause){.text = "the cause is not known"});
    struct fact_value engine, rate;
    TRY(common_fact(stacks->profile, FACT_ENGINE, &engine));
    TRY(common_fact(stacks->profile, FACT_RATE_ASKED, &rate));
    int64_t left[UNSAMPLED_CAUSE_COUNT];
    memcpy(left, spots->unsampled_by_cause, sizeof left);
    for (size_t listed = 0; listed < UNSAMPLED_CAUSE_COUNT; listed++) {
        enum unsampled_cause largest = 0;
        for (enum unsampled_cause cause = 0; cause < UNSAMPLED_CAUSE_COUNT; cause++)
            largest = left[cause] > left[largest] ? cause : largest;
        double percent = stacks_percent(stacks, left[largest]);
        if (listed && percent < MINOR_PERCENT)
            break;
        const struct explanation *explanation = &explanations[largest];
        struct clause clause = {.cause = explanation->remedy};
        if (explanation->ptrace_remedy && equal(engine.text, "ptrace"))
            clause.cause = explanation->ptrace_remedy;
        if (largest == UNSAMPLED_SHORT_LIVED)
            advise_rate(engine.text, rate.number, percent, &clause);
        TRY(allocated(clause.text = arena_printf(arena, "%.0f%% %s", percent, explanation->words)));
        TRY(vec_push(causes, clause));
        left[largest] = 0;
    }
    return NULL;
}