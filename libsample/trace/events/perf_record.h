/* The kernel's perf records (perf_event_open(2)), from a live ring or from perf.data. */
#pragma once

#include "event.h"

/* PERF_FORMAT_LOST, which older headers lack. */
enum { FORMAT_LOST = 1 << 4 };

/* What an event's attributes say about the layout of its records. */
struct perf_layout {
    uint64_t sample_type, read_format, branch_sample_type, user_registers;
    uint64_t period;    /* for samples that carry none */
    uint32_t max_stack; /* 0 if it is not known */
    bool sample_id_all;
    const struct arch *arch; /* NULL if its stacks cannot be unwound */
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

/* What a record has beyond its event. */
struct perf_extras {
    unsigned mode; /* a PERF_RECORD_MISC_ value */
    struct perf_counters counters;
    struct cursor raw, branches;
    uint64_t latency;
    uint64_t cookie; /* of a RECORD_DEFERRED_CHAIN, whose addresses are the event's `chain` */
};

/*
 * Decodes a record. The event borrows its bytes, and is EVENT_NONE for a type of no interest.
 * False if the record is too short for its layout. `extras` may be NULL.
 */
bool perf_record_decode(const struct perf_layout *layout, struct perf_record record,
                        struct event *event, struct perf_extras *extras);
/* The id that says which event a record is from; 0 if records carry none. */
uint64_t perf_record_id(const struct perf_layout *layout, struct perf_record record);
