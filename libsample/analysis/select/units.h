/* Formats values and report titles for display. */
#pragma once

#include "stacks.h"

#include "libsample/base/text.h"

struct formatted {
    char text[48];
};

/* "1.25 s", "3.1 MiB" or "12,345". */
struct formatted format_value(double value, const char *unit);
/* The same, with its sign. */
struct formatted format_change(double value, const char *unit);
/* "CPU time" for `cpu`, and so on; other metrics keep their names. */
const char *metric_title(sp_metric metric);
/* Appends "./prog: ", or nothing if the profile records no command. */
void describe_commands(struct text *title, const sp_profile *profile);
/* Appends "./prog: 1.25 s of CPU time, 1,250 samples, the sum of 3 runs". */
void describe_profile(struct text *title, const struct stacks *stacks, int64_t runs);
