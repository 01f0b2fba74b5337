/* Profiles and mergers that are freed at the end of their scope. */
#pragma once

#include "libsample/base/common.h"

_Static_assert(SP_NONE == NO_ID, "ids pass between the containers and a profile as they are");

#define SCOPED_PROFILE SCOPED(release_profile) sp_profile

static inline void release_profile(sp_profile **profile)
{
    sp_profile_free(*profile);
}

static inline void release_merger(sp_merger **merger)
{
    sp_merger_free(*merger);
}
