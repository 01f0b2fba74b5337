/* The kernel's perf records (perf_event_open(2)), from a live ring or from perf.data. */
#pragma once

#include "event.h"

/* PERF_FORMAT_LOST, which older headers lack. */
enum { FORMAT_LOST = 1 << 4 };

/* The parts of a perf_event_attr that determine the layout of its records. */
struct perf_layout {
    uint64_t sample_type, read_format, branch_sample_type, user_registers;
    uint64_t period;    /* for samples without PERF_SAMPLE_PERIOD */
    uint32_t max_stack; /* 0 if unknown */
    bool sample_id_all;
    const struct arch *arch; /* NULL if stacks cannot be unwound */
};

struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
};

/* The counter values in a PERF_SAMPLE_READ block: `count` entries of `entry_size` bytes. */
struct perf_counters {
    struct cursor entries;
    uint64_t count;
    size_t entry_size, id_offset;
};

enum { PERF_BRANCH_SIZE = 24, RECORD_DEFERRED_CHAIN = 22 };

/* The fields of a record that `struct event` has no place for. */
struct perf_extras {
    unsigned mode; /* a PERF_RECORD_MISC_ value */
    struct perf_counters counters;
    struct cursor raw, branches;
    uint64_t latency;
    uint64_t cookie; /* of a RECORD_DEFERRED_CHAIN, whose addresses are the event's `chain` */
};

/* Decodes a record into an event that borrows its bytes; irrelevant types give EVENT_NONE. Returns
 * false if the record is too short for its layout. `extras` may be NULL. */
bool perf_record_decode(const struct perf_layout *layout, struct perf_record record,
                        struct event *event, struct perf_extras *extras);
/* The id of the perf event that produced a record; 0 if records carry no id. */
uint64_t perf_record_id(const struct perf_layout *layout, struct perf_record record);
