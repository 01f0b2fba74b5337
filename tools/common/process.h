/* The process-wide settings of a tool. The library itself changes none. */
#pragma once

#include "libsample/record/session/record.h"

/* Sets up the binary readers, and tunes malloc: page faults otherwise take a fifth of a large
 * report's time. Call before loading profiles. */
void prepare_process_for_loading(void);
/* Meets record()'s requirements, and saves the previous state. Call before any thread starts. */
void prepare_process_for_recording(struct inheritance *inheritance);
/* Calls record(), with malloc tuned for its batches of events. */
MUST_USE sp_error *record_with_tuned_heap(struct record_options options, struct recording *result);
