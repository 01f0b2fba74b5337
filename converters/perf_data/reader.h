/* The state of reading one perf.data, after the kernel's perf.data-file-format.txt. */
#pragma once

#include "window.h"

#include "converters/converter.h"
#include "converters/perf_names.h"
#include "libsample/base/text.h"
#include "libsample/trace/event_queue.h"
#include "libsample/trace/perf_record.h"
#include "libsample/trace/trace.h"

#include <zstd.h>

struct perf_event {
    struct perf_layout layout;
    uint32_t type;
    uint64_t config;
    bool inherits, has_frequency;
    const char *name; /* NULL until the file gives one */
    uint32_t metric;  /* 0 until its first sample */
};

struct perf_reader {
    struct conversion *conversion;
    struct window window;
    bool big_endian;
    sp_profile *profile;
    struct trace *trace;
    struct arena arena;

    VEC(struct perf_event) events;
    struct int_map event_of_id;
    const struct arch *arch;
    struct text command;

    struct event_queue queue;
    uint64_t latest_time, last_round_time;
    struct interner counter_keys;
    address_vec counter_values;
    ZSTD_DCtx *zstd;
    byte_vec unpacked;
    uint64_t unpacked_bytes;

    uint64_t digest;
    uint64_t first_sample_time, last_sample_time;
    uint64_t samples, with_stacks, lost, lost_in_tally, throttled, damaged, strays, unweighted,
        aux_bytes;
    bool is_folder, lacks_features;
    struct text cut; /* why the reading ended early */
};

static inline struct cursor reader_cursor(const struct perf_reader *reader, struct bytes bytes)
{
    return cursor_over(bytes, reader->big_endian);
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

/* events.c */
MUST_USE sp_error *perf_start_trace(struct perf_reader *reader);
MUST_USE sp_error *perf_read_kernel_record(struct perf_reader *reader, struct perf_record record);
MUST_USE sp_error *perf_apply_events(struct perf_reader *reader, uint64_t until);
