/* One thread's lifetime, as contiguous intervals in one scheduler state each. Only the open
 * interval is stored. Closing it charges its time to a stack, or records it as unsampled. */
#pragma once

#include "measured_total.h"

#include "libsample/trace/address_space/stacks.h"
#include "libsample/trace/events/event.h"

enum sched_state { ON_CPU, PREEMPTED, BLOCKED, UNKNOWN_STATE };

/* The state that all accounts share. */
struct account_context {
    struct stack_table *stacks;
    uint32_t sampled_metric;
    uint32_t wall_metric; /* NO_ID if off-CPU time is not recorded */
    struct measured_total on_cpu, off_cpu;
    /* Parts of those. The waits are the ones not sampled for certain, under a period or longer:
     * a rare long one has a large sampling error, which must not displace the short ones. */
    struct measured_total in_kernel, short_waits, long_waits;
    int64_t tick_ns;        /* the period of off-CPU samples; INT64_MAX before the first */
    int64_t not_off_cpu_ns; /* thread lifetime that was on a CPU or in an unknown state */
    int64_t overlap_ns;     /* CPU time so far beyond that, which the short waits have given up */
    int64_t inferred_ns;    /* preempted time whose stack was inferred from adjacent samples */
};

/* What off-CPU samples have shown about the current wait. */
struct sampled_wait {
    struct aggregate_key key;
    int64_t tick, period; /* 0 before the first off-CPU sample */
    int64_t woken_at;
    float chance; /* see struct wait_event */
    bool is_counted, has_ended, is_from_tracer;
};

struct account {
    uint32_t labels;
    enum sched_state state;
    int64_t since;
    int64_t created_at;
    struct sampled_wait wait;
    int64_t recent_waits_ns[4]; /* the lengths of those before, the latest first */

    /* Since the thread's last on-CPU sample: */
    uint32_t last_stack;
    int64_t ran_ns, preempted_ns;
    bool is_stopped;   /* by the tracer, which counts as preempted */
    bool is_displaced; /* preempted by a thread that it may have woken, where samples are rare */

    /* Time not yet charged to any sample, and evidence for the cause. */
    int64_t uncharged[STATE_COUNT];
    int64_t by_cause[UNSAMPLED_CAUSE_COUNT];
    bool has_times;
};

static inline struct aggregate_key unsampled_key(uint32_t metric, enum thread_state state,
                                                 enum unsampled_cause cause)
{
    return (struct aggregate_key){STACK_OF_UNSAMPLED, metric, .state = (uint16_t)state,
                                  .cause = (uint16_t)cause};
}

/* How many waits a sampled one stands for: the inverse of its chance to be sampled. */
static inline double wait_multiplicity(float chance, int64_t length, int64_t period)
{
    return chance > 0 ? 1 / chance : MAX((double)period / (double)MAX(length, 1), 1);
}

struct account account_open(const struct event *event, uint32_t labels, enum sched_state state);
/* Closes the open interval at `now`, and opens one in `state`. */
MUST_USE sp_error *account_switch(struct account_context *context, struct account *account,
                                  int64_t now, enum sched_state state);
/* Charges a long wait up to `now`, and leaves it open. */
MUST_USE sp_error *account_advance(struct account_context *context, struct account *account,
                                   int64_t now);
/* Charges or claims all outstanding time. The account remains usable. */
MUST_USE sp_error *account_close(struct account_context *context, struct account *account,
                                 int64_t now);

/* `entry` is the sample's own, which the caller charges. */
MUST_USE sp_error *account_add_sample(struct account_context *context, struct account *account,
                                      int64_t now, const struct entry *entry);
void account_add_offcpu_sample(struct account *account, const struct event *event,
                               struct aggregate_key key);
void account_mark_woken(struct account *account, int64_t now);
void account_add_times(struct account_context *context, struct account *account,
                       const struct event *event);
