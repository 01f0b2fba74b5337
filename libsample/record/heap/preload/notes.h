/*
 * Telling the recorder. All of it is safe in a signal handler and after fork. It makes its system
 * calls itself, as another preloaded library may stand in for the C library's wrappers.
 */
#pragma once

#include "libsample/record/heap/lanes.h"

#include <stdbool.h>
#include <stddef.h>

/* False if there is no recorder to tell. */
bool notes_open(void);
bool notes_are_read(void);
/* The mean distance to the next sample, in bytes. */
uint64_t notes_rate(void);
bool notes_are_exact(void);
uint64_t notes_clock(void);

/* Mappings may have changed. */
void notes_suspect_mappings(void);
/* With the stack of the calling thread. */
void note_allocation(const void *address, size_t bytes, uint64_t rate);
void note_free(const void *address, uint64_t time);
void note_dropped(void);
void note_blind_spot(enum blind_spot spot);
