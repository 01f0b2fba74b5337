/* What a reader of a profile should know before believing it. */
#pragma once

#include "stacks.h"

struct warning {
    const char *code; /* stable, for scripts */
    const char *message;
    const char *cause; /* a tool chooses its advice by this, or if it is NULL by the code */
};

struct warnings {
    VEC(struct warning) list;
    struct arena arena;
};

#define SCOPED_WARNINGS SCOPED(warnings_free) struct warnings

/* Adds nothing if the same warning is there already. `cause` is a string literal, or NULL. */
MUST_USE sp_error *warn_because(struct warnings *warnings, const char *code, const char *cause,
                                const char *format, ...) PRINTF_LIKE(4);
#define warn(warnings, code, ...) warn_because(warnings, code, NULL, __VA_ARGS__)
/* Copies one from another list. */
MUST_USE sp_error *warn_again(struct warnings *warnings, const struct warning *warning,
                              const char *prefix);
/* Those that were stored with the profile's runs, and those that follow from their facts. */
MUST_USE sp_error *warn_of_runs(struct warnings *warnings, const sp_profile *profile);
/* Those that follow from the samples: too few, cut stacks, unseen time, missing names. */
MUST_USE sp_error *warn_of_samples(struct warnings *warnings, const struct stacks *stacks);
void warnings_free(struct warnings *warnings);
