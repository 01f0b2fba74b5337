/* Start-up: resolves the real functions, then connects to the recorder. */
#pragma once

#include "sampler.h"

void start_late(void);

/*
 * The library is linked with -z initfirst. But only one library can be first, and the loader itself
 * may allocate earlier, so the entry points check. That is still before any second thread exists.
 */
static inline void ensure_started(void)
{
    if (__builtin_expect(sampler_state == PENDING, 0))
        start_late();
}
