/*
 * One thread's life, as intervals that leave no gap and do not overlap. Only the open interval is
 * kept; closing it pays its time to a stack, or notes it as unseen.
 */
#pragma once

#include "libsample/trace/address_space/stacks.h"
#include "libsample/trace/events/event.h"
#include "measured_total.h"

enum activity { ON_CPU, PREEMPTED, BLOCKED, NOT_KNOWN };

/* What all accounts draw on. */
struct books {
    struct stack_table *stacks;
    uint32_t sampled_metric;
    uint32_t wall_metric; /* NO_ID if time off the CPU is not recorded */
    struct budget on_cpu, off_cpu;
    int64_t not_off_cpu_ns; /* the rest of the threads' lives */
    int64_t inferred_ns;    /* preempted time that was placed between samples */
};

/* What looks have shown of the wait that is open. */
struct seen_wait {
    struct aggregate_key key;
    int64_t tick, period; /* 0 before the first look */
    int64_t woken_at;
    bool is_long;
};

struct account {
    uint32_t pid, tid, labels;
    enum activity activity;
    int64_t since;
    int64_t born_at;
    struct seen_wait wait;

    /* Since its last sample on a CPU: */
    uint32_t last_stack;
    int64_t ran_ns, preempted_ns;
    bool is_displaced; /* by a thread that it may have woken, at a place that samples miss */

    /* What no sample has been given yet, and the likely reason. */
    int64_t owed[STATE_COUNT];
    int64_t missed[UNSEEN_CAUSE_COUNT];
    bool has_times;
};

struct account account_open(const struct event *event, uint32_t labels, enum activity activity);
/* Closes the open interval at `now`, and opens one of another kind. */
MUST_USE sp_error *account_switch(struct books *books, struct account *account, int64_t now,
                                  enum activity activity);
/* Pays for a long wait so far, which stays open. */
MUST_USE sp_error *account_advance(struct books *books, struct account *account, int64_t now);
/* Pays or claims all that is open. The account can go on from there. */
MUST_USE sp_error *account_close(struct books *books, struct account *account, int64_t now);

/* The entry is the sample's own, which the caller pays. */
MUST_USE sp_error *account_note_sample(struct books *books, struct account *account, int64_t now,
                                       const struct entry *entry);
void account_note_look(struct account *account, const struct event *look, struct aggregate_key key);
void account_note_woken(struct account *account, int64_t now);
void account_note_times(struct books *books, struct account *account, const struct event *event);
