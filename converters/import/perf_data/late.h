/*
 * With --overwrite or --tail-synthesize, perf describes the processes when it exits, in records
 * that have no time and follow the samples that need them. Each such late record is backdated to
 * the last recorded change of its subject, or else to the start.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/trace/events/event_queue.h"

/* Zero-initialize before use. */
struct late_records {
    struct interner subjects; /* a process, a thread's name, or a mapping's address */
    address_vec changed_at;
    struct event_queue found;
};

/* Call with every event that has a time. */
MUST_USE sp_error *late_note_change(struct late_records *late, const struct event *event);
/* Backdates a late mapping or name, and keeps a copy in `found`. */
MUST_USE sp_error *late_backdate(struct late_records *late, struct event *event);
void late_free(struct late_records *late);
