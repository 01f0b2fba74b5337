/* Whether each program that ran has told of its heap. One that has not is named in a warning. */
#pragma once

#include "libsample/base/keyed.h"
#include "libsample/record/recorder.h"

struct silent_process {
    uint32_t pid;
    uint32_t program; /* NO_ID until its first mapping */
    uint64_t since;
};

/* All zeros is a fresh one. */
struct coverage {
    KEYED(struct silent_process) silent;
    struct interner programs;
    string_vec obstacles; /* by program */
    id_vec unseen;
};

void coverage_free(struct coverage *coverage);
/* Takes each event, in order. */
MUST_USE sp_error *coverage_observe(struct coverage *coverage, const struct event *event);
MUST_USE sp_error *coverage_finish(struct coverage *coverage, uint64_t blind_spots,
                                   struct recorder *recorder);
