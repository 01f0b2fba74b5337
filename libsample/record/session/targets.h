/* The processes being recorded, and their CPU time as the kernel accounts it. */
#pragma once

#include "libsample/record/recorder.h"

struct metered_process {
    uint32_t pid;
    struct usage at_start, latest;
    struct usage family_at_start, family_latest; /* including reaped children */
    bool has_attached_parent;
};

/* Zero-initialize, and set `recorder`. */
struct targets {
    struct recorder *recorder;
    VEC(struct metered_process) attached; /* the requested pids come first */
    VEC(struct metered_process) excluded; /* existing descendants that are not recorded */
    struct machine_usage machine_at_start;
    struct usage used; /* since the start, as of the last read */
    bool remain;       /* a requested or command process existed at that read */
};

/* The total of the sampled metric. */
struct sampled_total {
    int64_t amount;
    int64_t stolen_ns; /* the estimated steal time within it */
};

void targets_free(struct targets *targets);
/* Fills the recorder's list of processes. */
MUST_USE sp_error *targets_find(struct targets *targets);
void targets_start(struct targets *targets);
MUST_USE sp_error *targets_read(struct targets *targets);
/* All processes that currently belong to the recording. */
MUST_USE sp_error *targets_list(const struct targets *targets, id_vec *pids);
/* Reconciles the kernel's total with the engine's. */
struct sampled_total targets_total(const struct targets *targets);
/* Warns of processes that outlive the recording, or that were excluded but busy. */
MUST_USE sp_error *targets_warn_of_unrecorded(const struct targets *targets);
