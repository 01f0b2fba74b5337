/* Where growth is caused: each regression once, at the deepest function that holds it. */
#pragma once

#include "changes.h"
#include "libsample/analysis/source/sources.h"

struct regression {
    uint32_t function;
    enum cost_kind kind; /* of the change that shows it */
    double size;         /* less what deeper regressions explain */
    const char *file;
    int64_t line;    /* on the new side, where it has grown most; 0 if that is not known */
    uint32_t callee; /* the call that holds most of it, or SP_NONE */
    bool is_new_call;
    id_vec path; /* from the root down to the function: the way that has grown most */
    double path_growth;
};

typedef VEC(struct regression) regression_vec;

/* The few largest, in order. Source, where it is found, helps to match their lines. */
MUST_USE sp_error *regressions_find(const struct comparison *comparison,
                                    const struct function_changes *changes,
                                    const struct source_paths *paths, regression_vec *regressions);
void regressions_free(regression_vec *regressions);
