/* Attributes each regression to the deepest function that explains it. */
#pragma once

#include "changes.h"

#include "libsample/analysis/source/sources.h"

/* The system call with over half of a regression's growth. The strings are borrowed. */
struct call_cause {
    const char *name;          /* NULL if there is none */
    const char *resource;      /* NULL unless one has most of that */
    bool is_new;               /* the base has no sample of it there, but could have had */
    struct change time, waits; /* only the means per run are set */
};

struct regression {
    uint32_t function;
    enum cost_kind kind; /* the kind of cost to report */
    double size;         /* excluding what deeper regressions explain */
    const char *file;
    int64_t line;    /* the new side's line with the most growth; 0 if unknown */
    uint32_t callee; /* the callee with over half of the growth, or SP_NONE */
    bool is_new_call;
    struct call_cause call;
    id_vec path; /* the call path with the most growth, root first */
    double path_growth;
};

typedef VEC(struct regression) regression_vec;

/* Finds the few largest, in descending order. Source files, if found, improve line matching. */
MUST_USE sp_error *regressions_find(const struct comparison *comparison,
                                    const struct function_changes *changes,
                                    const struct source_paths *paths, regression_vec *regressions);
void regressions_free(regression_vec *regressions);
