/* The rule by which a comparison fails a build. */
#pragma once

#include "changes.h"

struct regression {
    bool is_found;
    uint32_t function; /* the first that is at fault; SP_NONE if only the total is */
};

/* A real increase by more than `percent` of the base's total. With NAN, nothing is one. */
struct regression regression_find(const struct function_changes *result, double percent);
