/* What a reader of a profile should know before believing it. */
#pragma once

#include "stacks.h"

struct warning {
    const char *code; /* stable, for scripts */
    const char *message;
};

struct warnings {
    VEC(struct warning) list;
    struct arena arena;
};

#define SCOPED_WARNINGS SCOPED(warnings_free) struct warnings

/* Adds nothing if the same warning is there already. */
MUST_USE sp_error *warn(struct warnings *warnings, const char *code, const char *format, ...)
    PRINTF_LIKE(3);
/* Those that were stored with the profile's runs, and those that follow from their facts. */
MUST_USE sp_error *warn_of_runs(struct warnings *warnings, const sp_profile *profile);
/* Those that follow from the samples: too few, cut stacks, unseen time, missing names. */
MUST_USE sp_error *warn_of_samples(struct warnings *warnings, const struct stacks *stacks);
void warnings_free(struct warnings *warnings);
