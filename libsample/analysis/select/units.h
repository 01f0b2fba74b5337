/* Formats values and report titles for display. */
#pragma once

#include "stacks.h"

#include "libsample/base/text.h"
#include "libsample/profile/unit_scale.h"

struct formatted {
    char text[48];
};

/* "1.25 s", "3.1 MiB" or "12,345". */
struct formatted format_value(double value, const char *unit);
/* The same, with its sign. */
struct formatted format_change(double value, const char *unit);

/* A value is shown by the first step whose `limit` exceeds its magnitude, or else by the last. */
struct display_step {
    double limit, size; /* in nanoseconds or bytes */
    int decimals;
    const char *name;
};

struct display_steps {
    const struct display_step *items;
    size_t count; /* 0 for a plain number */
};

struct display_steps display_steps_of(struct unit_scale scale);

struct metric_words {
    const char *title;   /* "CPU time" for `cpu`; an unknown metric keeps its name */
    const char *meaning; /* a sentence, or "" */
};

struct metric_words words_for_metric(const struct stacks *stacks);
/* Appends "1.25 s of CPU time". */
void describe_total(struct text *title, const struct stacks *stacks);
/* Appends "./prog: ", or nothing if the profile records no command. */
void describe_commands(struct text *title, const sp_profile *profile);
/* Appends "./prog: 1.25 s of CPU time, 1,250 samples, the sum of 3 runs". */
void describe_profile(struct text *title, const struct stacks *stacks, int64_t runs);
