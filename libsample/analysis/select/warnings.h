/* A ranked list of the reasons why a report may be incomplete or misleading. */
#pragma once

#include "stacks.h"

#include <math.h>

/* One of a warning's causes, with its own remedy. */
struct clause {
    const char *text;
    const char *cause; /* a string literal, or NULL */
    uint32_t rate;     /* a sampling rate to suggest, in Hz, or 0 */
};

struct warning {
    const char *code;    /* stable, for scripts */
    const char *message; /* one short line, without the remedy */
    const char *cause;   /* selects the remedy; if NULL, the code does */
    double percent;      /* of the total that is affected; NAN if the whole report is */
    bool is_minor;       /* minor: true of the profile, but hardly affects this report */
    bool is_in_info;     /* follows from the profile alone, so its info sheet lists it too */
    const struct clause *clauses; /* the largest first */
    size_t clause_count;
};

/* Warnings about the whole report come first, then the others by share, and minor ones last. */
struct warnings {
    VEC(struct warning) list;
    struct arena arena;
};

#define SCOPED_WARNINGS SCOPED(warnings_free) struct warnings

/* A smaller share of the total is not worth the reader's attention. */
#define MINOR_PERCENT 1.0

/* Adds `warning` with this message, unless it is there already. Its `cause` is not copied. */
MUST_USE sp_error *warn_as(struct warnings *warnings, struct warning warning, const char *format,
                           ...) PRINTF_LIKE(3);
#define warn_because(warnings, name, why, ...) \
    warn_as(warnings, (struct warning){.code = (name), .cause = (why), .percent = NAN}, __VA_ARGS__)
#define warn(warnings, name, ...) warn_because(warnings, name, NULL, __VA_ARGS__)
/* Warns about a share of the total. Under MINOR_PERCENT, the warning is minor. */
#define warn_of_share(warnings, name, share, ...)                                                  \
    warn_as(                                                                                       \
        warnings,                                                                                  \
        (struct warning){.code = (name), .percent = (share), .is_minor = (share) < MINOR_PERCENT}, \
        __VA_ARGS__)
/* Copies a warning from another list, with `prefix` before its message. */
MUST_USE sp_error *warnings_add_copy(struct warnings *warnings, const struct warning *warning,
                                     const char *prefix);
/* Copies every warning of `found`, and marks each as `is_in_info`. */
MUST_USE sp_error *warnings_add_from_profile(struct warnings *warnings, struct warnings *found);
/* The highest-ranking warning with this code, or NULL. */
const struct warning *warnings_find(const struct warnings *warnings, const char *code);
void warnings_mark_minor(struct warnings *warnings, const char *code);
void warnings_free(struct warnings *warnings);
