/* A profile's metadata: how it was recorded, and its precision. */
#pragma once

#include "view.h"

struct info_row {
    const char *key, *value;
    double number;   /* the exact value, or NAN */
    size_t unlisted; /* further values of this key, past the limit */
};

struct info_limits {
    size_t variants; /* values of a fact that differs between runs */
    size_t binaries;
};

struct info {
    VEC(struct info_row) rows;
    struct arena arena;
};

MUST_USE sp_error *info_query(const struct view *view, struct info_limits limits,
                              struct info *info);
void info_free(struct info *info);
