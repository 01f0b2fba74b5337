/*
 * A compact notation for profiles in table-driven tests.
 *
 * A stack is "main;f>g", root first, where g is inlined into f. A name may be followed by
 * " in=LIBRARY", " file=", " line=", " start=", " symbol=" and " at=OFFSET". The name "?" is an
 * address without a function. Code lies in /bin/prog, unless its name is in brackets.
 *
 * Labels are "comm=worker tid=2 delay=5ms". A value that starts with a digit is a number.
 */
#pragma once

#include "support.h"

#include "libsample/analysis/report/view.h"

struct sketched_sample {
    const char *stack;
    int64_t values[3];
    const char *labels;
};

/* The values of that many samples at 1 kHz. */
#define MS(count)                  \
    {                              \
        (count), (count)*NS_PER_MS \
    }
/* Unsampled time. */
#define UNSAMPLED_MS(count)  \
    {                        \
        0, (count)*NS_PER_MS \
    }

struct sketch {
    struct sketched_sample samples[8];
    const char *comments[4];
    const char *metrics; /* "NAME/UNIT NAME/UNIT"; NULL for samples and cpu */
    sp_header header;
};

sp_profile *sketch_profile(const struct sketch *sketch);
void sketch_add(sp_profile *profile, struct sketched_sample sample, const sp_moment *moments,
                size_t count);
/* Compares with "NAME=SELF/INCLUSIVE, ...", in the order of the flat report. */
void expect_rows(const struct sketch *sketch, struct view_options options, const char *expected);
