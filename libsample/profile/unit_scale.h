/* Which units of a metric or a label convert into each other. */
#pragma once

#include "libsample/base/common.h"

/* The unit of plain numbers that have a fraction. */
#define UNIT_MILLIONTHS "millionths"
enum { MILLIONTHS = 1000000 };

struct unit_scale {
    enum { UNIT_OTHER, UNIT_TIME, UNIT_SIZE, UNIT_FRACTION } kind;
    int64_t factor; /* to nanoseconds or bytes */
};

struct unit_scale unit_scale_of(const char *unit);
/* The same name, in units that convert into each other. */
bool same_metric(sp_metric a, sp_metric b);
