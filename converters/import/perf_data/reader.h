/*
 * Streams a perf.data (see the kernel's perf.data-file-format.txt) into a trace, which unwinds and
 * symbolizes it like a live recording.
 *
 * header.c reads the event attributes and features. records.c splits the files (files.h, window.h)
 * into records, and decompresses them. events.c queues the kernel's records, and applies them in
 * time order after each round. samples.c assigns each sample its metric and call chain (chains.h).
 * If mappings followed the samples that needed them (late.h), read.c runs a second pass. Damaged or
 * unsupported records are counted and skipped, and warnings.c reports them.
 */
#pragma once

#include "chains.h"
#include "files.h"
#include "late.h"

#include "converters/import/perf_names.h"
#include "libsample/trace/trace.h"

#define FRAME_GUEST_KERNEL "[guest kernel]"
#define FRAME_GUEST_USER "[guest user]"

struct perf_event {
    struct perf_layout layout;
    uint32_t type;
    uint64_t config;
    bool inherits, has_frequency, overwrites, lacks_kernel_chain, lacks_user_chain, is_off_cpu;
    const char *name; /* NULL until the file gives one */
    uint32_t metric;  /* the trace's id; 0 until the first value */
    /* Observed in the event's own samples, not those of its group leader: */
    bool has_samples, has_stacks, in_kernel, not_unwound;
};

struct perf_counts {
    uint64_t samples, lost, lost_in_summary, throttled;
    /* Each of these causes a warning: */
    uint64_t damaged, unknown_event, unweighted, aux_bytes, aux_errors, counter_values, filtered,
        in_guests, with_latency, unfinished_maps, too_late, unknown;
    uint32_t first_unknown_type;
};

struct time_span {
    uint64_t first, last;
};

/* The state of one pass. */
struct perf_reader {
    struct conversion *conversion;
    perf_file_vec *files;
    bool big_endian;
    sp_profile *profile;
    struct trace *trace;
    struct arena arena;

    VEC(struct perf_event) events;
    struct event_metrics metrics; /* in the order of `events`, once a sample needs them */
    struct int_map event_of_id;
    const struct arch *arch;
    bool has_link_register, has_off_cpu;
    struct text command;
    uint64_t clock_to_unix_ns; /* 0 if the file has no clock feature */

    struct event_queue queue;
    uint64_t record_time, latest_time, last_round_time;
    uint64_t applied_until; /* just after the latest sample applied to the trace */
    struct chains chains;
    struct late_records late;
    bool is_second_pass; /* from an earlier pass */
    bool has_guest_frames;
    struct interner counter_keys;
    address_vec counter_values;

    uint64_t digest;
    struct time_span sample_span, record_span;
    struct perf_counts counts;
    bool is_folder, lacks_features;
    struct text read_problem; /* why a file could not be read to its end */
};

static inline struct cursor reader_cursor(const struct perf_reader *reader, struct bytes bytes)
{
    return cursor_over(bytes, reader->big_endian);
}

static inline struct event_metric *perf_metric_of(const struct perf_reader *reader,
                                                  const struct perf_event *event)
{
    return &reader->metrics.list.items[event - reader->events.items];
}

static inline void perf_count_unknown(struct perf_counts *counts, uint32_t type)
{
    counts->first_unknown_type = counts->unknown++ ? counts->first_unknown_type : type;
}

MUST_USE sp_error *perf_start_trace(struct perf_reader *reader);
struct perf_event *perf_event_with_id(const struct perf_reader *reader, uint64_t id);
void perf_reader_free(struct perf_reader *reader);

/* header.c */
MUST_USE sp_error *perf_add_event(struct perf_reader *reader, struct cursor attributes,
                                  struct cursor ids);
MUST_USE sp_error *perf_name_event(struct perf_reader *reader, struct perf_event *event,
                                   const char *name);
MUST_USE sp_error *perf_read_feature(struct perf_reader *reader, uint64_t feature,
                                     struct cursor in);
MUST_USE sp_error *perf_read_build_id(struct perf_reader *reader, uint16_t misc, struct cursor in);
/* Reads everything but the records, and returns their range; *end is UINT64_MAX if unknown. */
MUST_USE sp_error *perf_read_header(struct perf_reader *reader, uint64_t *start, uint64_t *end);

/* records.c: reads each file from its position to its end. */
MUST_USE sp_error *perf_read_records(struct perf_reader *reader);

/* events.c */
MUST_USE sp_error *perf_read_kernel_record(struct perf_reader *reader, struct perf_record record);
/* Stops at a sample whose deferred chain has not arrived, unless `until` is UINT64_MAX. */
MUST_USE sp_error *perf_apply_events(struct perf_reader *reader, uint64_t until);

/* samples.c */
MUST_USE sp_error *perf_read_sample(struct perf_reader *reader, struct perf_event *source,
                                    struct event *event, const struct perf_extras *extras);

/* warnings.c */
MUST_USE sp_error *perf_add_warnings(const struct perf_reader *reader, const char *run);
