/* The events that can be sampled by name. */
#pragma once

#include "libsample/base/common.h"

struct event_type {
    const char *name;
    uint32_t type;
    uint64_t config;
    bool counts_minor_faults, counts_major_faults;
};

/* *type is NULL for the names of CPU time itself. */
MUST_USE sp_error *event_type_named(const char *name, const struct event_type **type);
