/* Each thread's link register and frame pointer at its last switch-out. Sampling them requires
 * kernel access, and is done only on architectures whose stacks cannot be unwound otherwise. */
#pragma once

#include "sampler.h"

#include "libsample/base/keyed.h"
#include "libsample/record/perf/stream.h"

struct switch_out {
    uint64_t time;
    struct wait_position position;
};

struct switch_registers {
    struct stream *switches; /* NULL if not enabled */
    KEYED(struct switch_out) by_thread;
};

/* Requests the registers on a context-switch stream that is not open yet. */
void switch_registers_request(struct switch_registers *saved, struct stream *switches);
/* Adds the registers to an off-CPU sample, if they were saved before it began. */
void switch_registers_fill(const struct switch_registers *saved, struct event *sample);
/* The same, after collecting the latest records. */
MUST_USE sp_error *switch_registers_complete(struct switch_registers *saved, struct event *sample);
void switch_registers_remove(struct switch_registers *saved, uint32_t tid);
