/* A filter on labels: [KEY=]REGEX[,REGEX]... or [KEY=]RANGE, such as "bytes=4kb:". */
#pragma once

#include "pattern.h"

struct label_filter {
    char *text; /* NULL if the filter is not set */
    const char *key;
    bool is_range;
    double least, most;
    VEC(struct pattern) patterns;
};

MUST_USE sp_error *label_filter_parse(struct label_filter *filter, const char *text);
bool label_filter_matches(const struct label_filter *filter, const sp_profile *profile,
                          sp_labels_id labels);
void label_filter_free(struct label_filter *filter);
