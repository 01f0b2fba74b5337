/* Lock contention: where threads waited, and what the holder was doing meanwhile. */
#pragma once

#include "libsample/analysis/select/warnings.h"

/* The share of a lock's wait time that is charged to one waiter or holder site. */
struct lock_part {
    const struct row *row; /* the innermost user function, or a bracketed pseudo-frame */
    const char *file;
    int64_t line;
    const char *state, *wait_target; /* the holder's state and the lock it waited for; or "" */
    double value, line_value;        /* line_value: the part of `value` at `line` */
};

typedef VEC(struct lock_part) lock_part_vec;

struct lock {
    const char *name, *kind;
    int64_t pid;      /* 0 for a variable or shared lock: one lock in all processes */
    uint64_t address; /* a variable's file address, if its name is ambiguous; else 0 */
    int64_t lost;
    size_t threads;
    lock_part_vec waiters; /* by line */
    lock_part_vec holders; /* by function, with its costliest line; empty without a timeline */
};

struct locks {
    VEC(struct lock) list; /* sorted by wait time, as are their parts */
    int64_t idle;          /* wait time at condition variables, barriers and other non-locks */
    bool were_recorded;    /* false if the profile has no labels that could show contention */
};

/* Both stacks must use the metric `wall`. Holders are looked up in `all`, which is `shown` without
 * its name and label filters. The result borrows from both. */
MUST_USE sp_error *locks_query(const struct stacks *shown, const struct stacks *all,
                               struct warnings *warnings, struct locks *locks);
void locks_free(struct locks *locks);
