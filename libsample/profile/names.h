/* Functions' names as small numbers, so that a table by name can be an array. */
#pragma once

#include "libsample/base/common.h"

/* Equal exactly when the texts are; 0 is the empty one. */
struct name_ids {
    uint32_t name, system_name;
};

/* All ids are below this. */
size_t profile_string_count(const sp_profile *profile);
struct name_ids profile_function_names(const sp_profile *profile, sp_function_id id);
