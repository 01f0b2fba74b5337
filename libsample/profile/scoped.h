/* Scoped cleanup for profiles and mergers. */
#pragma once

#include "libsample/base/common.h"

_Static_assert(SP_NONE == NO_ID, "containers and profiles exchange ids without conversion");

#define SCOPED_PROFILE SCOPED(release_profile) sp_profile

static inline void release_profile(sp_profile **profile)
{
    sp_profile_free(*profile);
}

static inline void release_merger(sp_merger **merger)
{
    sp_merger_free(*merger);
}
