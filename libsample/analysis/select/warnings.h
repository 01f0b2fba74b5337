/* What a reader of a profile should know before believing it. */
#pragma once

#include "stacks.h"

#include <math.h>

/* A further part of a message, with advice of its own. */
struct clause {
    const char *text;
    const char *cause; /* a string literal, or NULL */
    uint32_t rate;     /* the samples a second that would help, or 0 */
};

struct warning {
    const char *code; /* stable, for scripts */
    const char *message;
    const char *cause; /* a tool chooses its advice by this, or if it is NULL by the code */
    double percent;    /* of the total that it touches; NAN if it is about the report as a whole */
    bool is_aside;     /* true of the profile, but of little or no weight in this report */
    const struct clause *clauses;
    size_t clause_count;
};

/* Those about the whole come first, then the rest by their share, and last those set aside. */
struct warnings {
    VEC(struct warning) list;
    struct arena arena;
};

#define SCOPED_WARNINGS SCOPED(warnings_free) struct warnings

/* Less of the total than this is not worth a reader's time. */
#define SLIGHT_PERCENT 1.0

/* Adds `warning` with this message, unless it is there already. Its `cause` is not copied. */
MUST_USE sp_error *warn_as(struct warnings *warnings, struct warning warning, const char *format,
                           ...) PRINTF_LIKE(3);
#define warn_because(warnings, name, why, ...) \
    warn_as(warnings, (struct warning){.code = (name), .cause = (why), .percent = NAN}, __VA_ARGS__)
#define warn(warnings, name, ...) warn_because(warnings, name, NULL, __VA_ARGS__)
/* Of a part of the total. A slight one is set aside. */
#define warn_of_share(warnings, name, share, ...)                                          \
    warn_as(warnings,                                                                      \
            (struct warning){                                                              \
                .code = (name), .percent = (share), .is_aside = (share) < SLIGHT_PERCENT}, \
            __VA_ARGS__)
/* Copies one from another list. */
MUST_USE sp_error *warn_again(struct warnings *warnings, const struct warning *warning,
                              const char *prefix);
void warnings_set_aside(struct warnings *warnings, const char *code);
void warnings_free(struct warnings *warnings);

/* run_warnings.c: those stored with the profile's runs, and those that follow from their facts. */
MUST_USE sp_error *warn_of_runs(struct warnings *warnings, const struct stacks *stacks);
/* sample_warnings.c: too few samples, cut stacks, unseen time, missing names. */
MUST_USE sp_error *warn_of_samples(struct warnings *warnings, const struct stacks *stacks);
