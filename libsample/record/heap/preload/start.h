/* Start-up: finds the functions to pass calls on to, and then the recorder. */
#pragma once

#include "guest.h"

extern HIDDEN enum stage { UNREADY, HAS_FUNCTIONS, ON, OFF } stage;

void start_late(void);

/*
 * The library is linked to start before all others. But only one library can, and the loader itself
 * may allocate sooner, so each entry point makes sure. That is still before any second thread.
 */
static inline void ensure_started(void)
{
    if (__builtin_expect(stage < ON, 0))
        start_late();
}

/* Each of these finds the real functions behind the wrappers of its file. */
void malloc_start(void);
void operators_start(void);
void wrappers_start(void);
void allocators_start(void);
