/*
 * Turns events, given in time order, into a profile: it follows processes and their mappings,
 * unwinds each sample at once, and enters it in the ledger. Another thread symbolizes addresses as
 * they first appear. The profile depends only on the events and on the origin's host (host.h).
 */
#pragma once

#include "libsample/trace/events/event.h"
#include "libsample/trace/events/origin.h"

enum metric_role {
    ROLE_PLAIN,   /* its samples are summed as they come */
    ROLE_SAMPLED, /* the one whose total EVENT_END brings */
    ROLE_WALL,    /* the threads' time off the CPU, and the sampled metric's too */
};

struct trace_totals {
    int64_t samples, running_samples, heap_samples;
    int64_t lost, throttled;
    /* Of the sampled metric: */
    int64_t total, in_user_space;
    int64_t hidden_in_kernel; /* under [kernel] */
};

struct trace;

MUST_USE sp_error *trace_new(const struct origin *origin, struct trace **trace);
void trace_release(struct trace **trace);

/* A name that is there already gives the same id. Ids are never 0. */
MUST_USE sp_error *trace_add_metric(struct trace *trace, sp_metric metric, enum metric_role role,
                                    uint32_t *id);
/* Adds the metric of the critical path, after the others. Without an end, all of it is shared. */
MUST_USE sp_error *trace_follow_path(struct trace *trace, bool has_end);
/* Adds the heap's metrics, last of all. An allocation's stack starts outside the library so named.
 */
MUST_USE sp_error *trace_follow_heap(struct trace *trace, const char *own_library);
/* Before a whole profile is written. `awaited_pid` is the command's if that has ended, or else 0.
 */
MUST_USE sp_error *trace_close_path(struct trace *trace, int64_t end, uint32_t awaited_pid);
/* A binary opened before its process started, in case it is gone by the time it is needed. */
void trace_offer_binary(struct trace *trace, struct elf_file *binary);
/* The build id that a recording gives for a path. */
MUST_USE sp_error *trace_set_build_id(struct trace *trace, const char *path, const char *build_id);

MUST_USE sp_error *trace_apply(struct trace *trace, const struct event *event);
/* The sampled metric's are up to date only after a write. */
struct trace_totals trace_totals(const struct trace *trace);

/* By the events' clock. The timeline counts from then. */
void trace_set_start(struct trace *trace, int64_t time);

/*
 * Adds the samples so far to a profile from profile_begin(), with any metrics that it lacks and the
 * run's facts about stacks and names. May be repeated.
 */
MUST_USE sp_error *trace_write(struct trace *trace, sp_profile *profile, const char *run);
/* The same with only the samples since the last write; the facts still cover the whole run. Not
 * with the heap. */
MUST_USE sp_error *trace_write_changes(struct trace *trace, sp_profile *profile, const char *run);
/* After an EVENT_END that goes on, and its profile: the next starts empty. */
MUST_USE sp_error *trace_start_over(struct trace *trace);
