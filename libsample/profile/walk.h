/* Function names as string ids, so that a table keyed by name can be an array. */
#pragma once

#include "libsample/base/common.h"

/* Ids are equal exactly when the strings are; 0 is the empty string. */
struct name_ids {
    uint32_t name, system_name;
};

/* All ids are below this. */
size_t profile_string_count(const sp_profile *profile);
struct name_ids profile_function_names(const sp_profile *profile, sp_function_id id);
