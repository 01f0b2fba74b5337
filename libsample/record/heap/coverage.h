/* Warns of executed programs that never connected to the recorder. */
#pragma once

#include "libsample/base/keyed.h"
#include "libsample/record/recorder.h"

struct pending_process {
    uint32_t pid;
    uint32_t program; /* NO_ID until its first mapping */
    uint64_t since;
};

/* Zero-initialize before use. */
struct coverage {
    KEYED(struct pending_process) pending;
    struct interner programs;
    string_vec obstacles; /* by program; NULL if none */
    id_vec unprofiled;
};

void coverage_free(struct coverage *coverage);
/* Call with every event, in order. */
MUST_USE sp_error *coverage_observe(struct coverage *coverage, const struct event *event);
MUST_USE sp_error *coverage_finish(struct coverage *coverage, uint64_t blind_spots,
                                   struct recorder *recorder);
