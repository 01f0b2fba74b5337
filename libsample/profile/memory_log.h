/* The resident size of each process through time, stored in comments (specs/format.md). */
#pragma once

#include "intervals.h"

#define MEMORY_COMMENT "#sp.memory="
#define NO_HEAP INT64_C(-1)

struct memory_reading {
    int64_t time_us;
    int64_t anonymous, file, heap; /* in bytes; `file` includes shared memory */
};

typedef VEC(struct memory_reading) memory_reading_vec;

struct process_memory {
    const char *run, *name;
    uint32_t pid;
    memory_reading_vec readings; /* in order of time */
};

struct memory_log {
    VEC(struct process_memory) processes;
    struct interner keys, names;
};

/* Adds readings whose times count from the profile's start. A process may be added in parts. */
MUST_USE sp_error *memory_add(sp_profile *profile, const struct process_memory *process);
/* The times are on the axis of the moments. A damaged comment is skipped. */
MUST_USE sp_error *memory_log_read(const sp_profile *profile, struct memory_log *log);
void memory_log_free(struct memory_log *log);
