/* Samples a blocked thread through /proc, without waking it. Both engines use this. */
#pragma once

#include "wait_decoder.h"

enum offcpu_result {
    OFFCPU_NOT_BLOCKED, /* running, runnable or gone */
    OFFCPU_BLOCKED,     /* the event has its state and, if readable, its stack */
};

struct offcpu_sampler {
    struct recorder *recorder;
    uint8_t *buffer; /* the stack copy, which the event borrows */
    size_t buffer_size;
    struct wait_decoder wait_decoder;
    struct system_call call; /* of the latest sample */
    bool found_traced;       /* the latest sample found a ptrace stop */
    bool was_denied;
};

/* A blocked thread's registers. /proc shows only `pc` and `sp`. */
struct wait_position {
    uint64_t pc, sp, fp, link;
};

MUST_USE sp_error *offcpu_sampler_start(struct offcpu_sampler *sampler, struct recorder *recorder);
/* Fills in the `time`, `sample` and `stack` of an event about a thread. */
enum offcpu_result offcpu_sample_thread(struct offcpu_sampler *sampler, struct event *event);
MUST_USE sp_error *offcpu_sampler_stop(const struct offcpu_sampler *sampler);
void offcpu_sampler_free(struct offcpu_sampler *sampler);

/* Parses /proc/TID/syscall. */
struct system_call system_call_parse(const char *text);
struct wait_position wait_position_of(const struct registers *registers);
/* Adds `fp` and `link` to a sample's registers; false if its `pc` or `sp` differs. */
bool wait_position_complete(const struct wait_position *position, struct registers *registers);
