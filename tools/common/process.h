/* The process-wide settings of a tool that records. The library itself changes none. */
#pragma once

#include "libsample/record/session/record.h"

/* Meets record()'s requirements, and saves the previous state. Call before any thread starts. */
void prepare_process_for_recording(struct inheritance *inheritance);
/* Calls record(), with malloc tuned for its batches of events. */
MUST_USE sp_error *record_with_tuned_heap(struct record_options options, struct recording *result);
