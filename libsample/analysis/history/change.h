/* What changed at one time. */
#pragma once

#include "bins.h"

enum { EARLIER, LATER };
#define MIN_CHANGE_SHARE 0.02  /* of the total; a smaller change is not reported */
#define FALSE_CHANGE_RATE 0.01 /* for a whole history */

struct changed_function {
    uint32_t function;
    enum history_cost cost;
    int64_t line;    /* where most of a change of self cost is, or 0 */
    double rates[2]; /* per second */
    double excess;   /* the part of the difference that load does not explain */
};

enum total_verdict {
    TOTAL_EXPLAINED,   /* by the functions, or it did not change */
    TOTAL_BY_LOAD,     /* the others changed together */
    TOTAL_UNEXPLAINED, /* there are too few samples or functions to tell */
};

struct history_change {
    size_t at; /* the first bin after it */
    bool total_stepped;
    double totals[2]; /* per second */
    struct window {
        size_t first, end;
    } windows[2];                           /* the bins that are compared */
    VEC(struct changed_function) functions; /* the main one first */
    enum total_verdict verdict;
    double load_factor; /* by which the unchanged functions grew */
    double size;        /* per second, for ranking */

    const char *new_binary;      /* "NAME BUILD-ID" of one that replaced another then, or NULL */
    const char *replaced_binary; /* that other one, if its name differs */
    bool has_binaries, was_restarted;
    double recordings[2];
};
