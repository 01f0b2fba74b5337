/*
 * A trace turns events, given in time order, into a profile.
 *
 * trace_apply() passes each event through these stages, each in its own folder:
 *
 *   address_space/   tracks processes and mappings, and unwinds a sample into a stack id
 *   heap/            tracks the sampled blocks in use, and the peak
 *   calls/           times the calls of one function, and tags the samples inside them
 *   accounting/      charges the sample or wait to an aggregate, within the kernel's totals
 *   critical_path/   records the thread's waits, from which `elapsed` is computed at the end
 *
 * trace_write() then converts the aggregates into samples (write.h), during the recording or after
 * it. Memory grows with the distinct stacks and live threads; the timeline and the thread history
 * are capped. renewal.h frees the rest between consecutive profiles.
 *
 * The profile depends only on the events and on the origin's host (events/host.h). Throughout
 * trace/, a struct without an init function is ready once it is zeroed and its pointers are set.
 */
#pragma once

#include "libsample/trace/events/event.h"
#include "libsample/trace/events/origin.h"

enum metric_role {
    ROLE_PLAIN,   /* samples are simply summed */
    ROLE_SAMPLED, /* the metric whose total EVENT_END reports */
    ROLE_WALL,    /* off-CPU time, plus the sampled metric */
};

struct trace_totals {
    int64_t samples, running_samples, heap_samples;
    int64_t lost, throttled, cut_at_red_zone;
    bool follows_perf_map; /* its lines are dated by when events are applied */
    /* Of the sampled metric: */
    int64_t total, in_user_space;
    int64_t hidden_in_kernel; /* charged to [kernel] */
};

struct trace;

MUST_USE sp_error *trace_new(const struct origin *origin, struct trace **trace);
void trace_release(struct trace **trace);

/* Adding a name again returns the same id. Ids are never 0. */
MUST_USE sp_error *trace_add_metric(struct trace *trace, sp_metric metric, enum metric_role role,
                                    uint32_t *id);
/* Adds `elapsed`, after the other metrics. Without `has_end`, all time is shared (sharing.h). */
MUST_USE sp_error *trace_enable_critical_path(struct trace *trace, bool has_end);
/* Adds `waits`, which counts those in the wall metric. */
MUST_USE sp_error *trace_count_waits(struct trace *trace);
/* Adds the metrics of timed calls. */
MUST_USE sp_error *trace_enable_calls(struct trace *trace, int64_t period_ns);
/* Adds the heap metrics, which must be last. `own_library` is hidden from allocation stacks. */
MUST_USE sp_error *trace_enable_heap(struct trace *trace, const char *own_library);
/* Call before writing a complete profile. `awaited_pid` is the command's if it has exited, or 0. */
MUST_USE sp_error *trace_close_critical_path(struct trace *trace, int64_t end,
                                             uint32_t awaited_pid);
/* Takes a binary that was opened before its process started, in case it is deleted early. */
void trace_offer_binary(struct trace *trace, struct elf_file *binary);
/* Sets the build id that a recording lists for a path. */
MUST_USE sp_error *trace_set_build_id(struct trace *trace, const char *path, const char *build_id);

MUST_USE sp_error *trace_apply(struct trace *trace, const struct event *event);
/* The sampled metric's totals are up to date only after a write. */
struct trace_totals trace_totals(const struct trace *trace);

/* Sets the origin of the timeline, on the events' clock. */
void trace_set_start(struct trace *trace, int64_t time);

/* Adds the samples so far to a profile from profile_begin(), with any missing metrics and the run's
 * facts about stacks and symbols. May be called repeatedly. */
MUST_USE sp_error *trace_write(struct trace *trace, sp_profile *profile, const char *run);
/* Like trace_write(), with only the samples since the last write; the facts still cover the whole
 * run. Not supported with heap metrics or timed calls. */
MUST_USE sp_error *trace_write_changes(struct trace *trace, sp_profile *profile, const char *run);
/* Starts the next profile empty. Call after an EVENT_END with `continues`, and its write. */
MUST_USE sp_error *trace_reset(struct trace *trace);
