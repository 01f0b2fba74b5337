/* The state of one pass over a perf.data, after the kernel's perf.data-file-format.txt. */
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
    uint32_t metric;  /* the trace's; 0 until its first value */
    /* Of its own samples, as against those of a group's leader: */
    bool has_samples, with_stacks, in_kernel, not_unwound;
};

struct perf_counts {
    uint64_t samples, lost, lost_in_tally, throttled;
    /* Each of these brings a warning: */
    uint64_t damaged, strays, unweighted, aux_bytes, aux_errors, counter_values, filtered,
        of_guests, with_latency, unfinished_maps, too_late, unknown;
    uint32_t first_unknown_type;
};

/* All zeros is empty. */
struct time_span {
    uint64_t first, last;
};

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
    uint64_t clock_to_unix_ns; /* 0 if the file does not say */

    struct event_queue queue;
    uint64_t record_time, latest_time, last_round_time;
    uint64_t applied_until; /* just past the latest sample that the trace has taken */
    struct chains chains;
    struct late_records late;
    bool knows_late_records; /* from an earlier pass */
    bool has_guest_frames;
    struct interner counter_keys;
    address_vec counter_values;

    uint64_t digest;
    struct time_span of_samples, of_records;
    struct perf_counts counts;
    bool is_folder, lacks_features;
    struct text cut; /* why the reading of a file ended early */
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

/* header.c */
MUST_USE sp_error *perf_add_event(struct perf_reader *reader, struct cursor attributes,
                                  struct cursor ids);
MUST_USE sp_error *perf_name_event(struct perf_reader *reader, struct perf_event *event,
                                   const char *name);
struct perf_event *perf_event_with_id(const struct perf_reader *reader, uint64_t id);
MUST_USE sp_error *perf_read_feature(struct perf_reader *reader, uint64_t feature,
                                     struct cursor in);
MUST_USE sp_error *perf_read_build_id(struct perf_reader *reader, uint16_t misc, struct cursor in);
/* Reads all but the records, and says where those are; `end` is UINT64_MAX if that is not known. */
MUST_USE sp_error *perf_read_header(struct perf_reader *reader, uint64_t *start, uint64_t *end);

/* records.c: reads each file from its position to its end. */
MUST_USE sp_error *perf_read_records(struct perf_reader *reader);

/* events.c */
MUST_USE sp_error *perf_start_trace(struct perf_reader *reader);
MUST_USE sp_error *perf_read_kernel_record(struct perf_reader *reader, struct perf_record record);
/* Stops short at a sample whose stack is still to come, unless `until` is UINT64_MAX. */
MUST_USE sp_error *perf_apply_events(struct perf_reader *reader, uint64_t until);

/* samples.c */
MUST_USE sp_error *perf_take_sample(struct perf_reader *reader, struct perf_event *source,
                                    struct event *event, const struct perf_extras *extras);

/* warnings.c */
MUST_USE sp_error *perf_add_warnings(const struct perf_reader *reader, const char *run);
