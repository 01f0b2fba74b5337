/* Time in system calls and page faults, by call, resource and calling line. */
#pragma once

#include "libsample/analysis/select/stacks.h"

struct call_cost {
    int64_t total, cpu, blocked; /* the rest waited for a CPU, or in a ptrace stop */
    int64_t waits;               /* 0 unless the profile counts them in this metric's samples */
    double variance;
};

/* The time of one call on one resource, from one line. */
struct call_site {
    const char *resource;  /* "" if it has none, or none is known */
    const struct row *row; /* the innermost user function */
    const char *file;
    int64_t line;
    struct call_cost cost;
};

struct call_total {
    const char *name;
    struct call_cost cost;
    VEC(struct call_site) sites;
};

struct system_calls {
    VEC(struct call_total) list; /* costliest first, as are their sites */
    struct interner strings;
    int64_t unplaced; /* in the kernel or in waits, in no known call */
};

/* Leaves out the samples that `is_omitted` marks, unless it is NULL. With a `limit`, each call's
 * resources are folded to about that many. The result borrows from `stacks`. */
MUST_USE sp_error *system_calls_query(const struct stacks *stacks, const bool *is_omitted,
                                      size_t limit, struct system_calls *calls);
void system_calls_free(struct system_calls *calls);
