/* Whom a recording is of, and the CPU time that they have used by the kernel's count. */
#pragma once

#include "libsample/record/recorder.h"

struct metered_process {
    uint32_t pid;
    struct usage at_start, latest;
    struct usage family_at_start, family_latest; /* with the children that it has waited for */
    bool has_attached_parent;
};

/* All zeros, with `recorder` set, is a fresh one. */
struct targets {
    struct recorder *recorder;
    VEC(struct metered_process) attached;    /* those that were named come first */
    VEC(struct metered_process) passed_over; /* their descendants, if those are not followed */
    struct machine_usage machine_at_start;
    struct usage used; /* by the recording, at the last reading */
    bool remain;       /* a named process, or one of the command's, was there at that reading */
};

/* Of the sampled metric. */
struct sampled_total {
    int64_t amount;
    int64_t stolen_ns; /* the part that a hypervisor probably took */
};

void targets_free(struct targets *targets);
/* Fills the recorder's list of processes. */
MUST_USE sp_error *targets_find(struct targets *targets);
void targets_start(struct targets *targets);
MUST_USE sp_error *targets_read(struct targets *targets);
/* All the processes that belong in the recording now. */
MUST_USE sp_error *targets_list(const struct targets *targets, id_vec *pids);
/* From both the kernel's count and the engine's. */
struct sampled_total targets_total(const struct targets *targets);
/* Of processes that the command left behind, or that were passed over and busy. */
MUST_USE sp_error *targets_note_others(const struct targets *targets);
