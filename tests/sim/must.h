/* Any error in a simulation is fatal. */
#pragma once

#include "libsample/base/common.h"

#include <stdio.h>

static inline void must(sp_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "simulation: %s\n", sp_error_message(error));
    exit(EXIT_FAILURE);
}
