/*
 * With --overwrite or --tail-synthesize, perf describes the processes as it ends: in records that
 * have no time, and come after the samples that need them. Each holds from the last recorded change
 * of what it describes, or else from the start.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/trace/events/event_queue.h"

/* All zeros is empty. */
struct late_records {
    struct interner subjects; /* a process, a thread's name, or a mapping's address */
    address_vec changed_at;
    struct event_queue found;
};

/* Takes any event that has a time. */
MUST_USE sp_error *late_note_change(struct late_records *late, const struct event *event);
/* Gives a late mapping or name its time, and keeps a copy in `found`. */
MUST_USE sp_error *late_keep(struct late_records *late, struct event *event);
void late_free(struct late_records *late);
