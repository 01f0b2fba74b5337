/*
 * Turns events, given in time order, into a profile: it follows processes and their mappings,
 * unwinds each sample at once, and keeps one entry for each distinct stack. Another thread
 * symbolizes addresses as they first appear.
 */
#pragma once

#include "event.h"

#include "libsample/binary/debug_files.h"

struct trace_options {
    const struct search_paths *paths;
    const struct arch *arch; /* NULL if stacks cannot be unwound */
    bool live;               /* the processes are running here, now, on CLOCK_MONOTONIC */
    int64_t recorded_at;     /* if not live: when, in Unix seconds, or 0 */
    bool omit_thread_labels;
    uint32_t wall_metric; /* a column that gets every sample's weight and a state label, or 0 */
};

struct trace_totals {
    int64_t samples;
    int64_t running_samples;
    int64_t truncated;
    int64_t assumed; /* samples with a frame that was unwound by assuming a frame pointer */
    size_t threads;
};

struct trace;

MUST_USE sp_error *trace_new(const struct trace_options *options, struct trace **trace);
void trace_release(struct trace **trace);

/* A binary opened before its process started, in case it is gone by the time it is needed. */
void trace_offer_binary(struct trace *trace, struct elf_file *binary);
/* The build id that a recording gives for a path. */
MUST_USE sp_error *trace_set_build_id(struct trace *trace, const char *path, const char *build_id);

MUST_USE sp_error *trace_apply(struct trace *trace, const struct event *event);
struct trace_totals trace_totals(const struct trace *trace);

/*
 * Adds the samples so far to a profile whose first metric is `samples` and which has a column
 * for every metric that they name, with the run's facts about stacks and names. May be repeated.
 */
MUST_USE sp_error *trace_write(struct trace *trace, sp_profile *profile, const char *run);
/* The same with only the samples since the last write; the facts still cover the whole run. */
MUST_USE sp_error *trace_write_changes(struct trace *trace, sp_profile *profile, const char *run);
