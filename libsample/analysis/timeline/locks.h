/* The locks that threads waited for: who waited where, and what the holder did meanwhile. */
#pragma once

#include "libsample/analysis/select/warnings.h"

#define HOLDER_UNKNOWN "[holder not known]"
#define HOLDER_GONE "[released; the waiter had no CPU yet]"

/* A part of the time that a lock cost. */
struct lock_part {
    const struct row *row; /* the innermost function of the user's, or one in brackets */
    const char *file;
    int64_t line;
    const char *state, *awaited; /* the holder's, and the lock that it waited for in turn; or "" */
    double value, line_value;
};

typedef VEC(struct lock_part) lock_part_vec;

struct lock {
    const char *name, *kind;
    int64_t pid;      /* of an address; 0 for a variable, which is one lock in all processes */
    uint64_t address; /* of a variable in its file, if another lock has its name; else 0 */
    int64_t lost;
    size_t threads;
    lock_part_vec waiters; /* by line */
    lock_part_vec holders; /* by function, with its costliest line; empty without a timeline */
};

struct locks {
    VEC(struct lock) list; /* the costliest first, as are their parts */
    int64_t idle;       /* at condition variables, barriers and other futexes that are no locks */
    bool were_recorded; /* or else the profile lacks the labels that would tell */
};

#define SCOPED_LOCKS SCOPED(locks_free) struct locks

/* Both are of the metric `wall`. Holders are sought in `all`, which has the samples of `shown`
 * and those that its filters on names and labels left out. The result borrows from both. */
MUST_USE sp_error *locks_query(const struct stacks *shown, const struct stacks *all,
                               struct warnings *warnings, struct locks *locks);
void locks_free(struct locks *locks);
