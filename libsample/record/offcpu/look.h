/* Reading where a blocked thread is, through /proc, without waking it. Both engines use it. */
#pragma once

#include "awaited.h"

enum look_result {
    LOOK_AWAKE,   /* it is running, or waits for a CPU, or has gone */
    LOOK_BLOCKED, /* the event has its state, and its stack unless that may not be read */
};

struct looker {
    struct recorder *recorder;
    uint8_t *buffer; /* for a copy of a stack, which an event borrows */
    size_t buffer_size;
    struct awaiting awaiting;
    struct system_call call; /* of the latest look */
    bool found_traced;       /* it did: in a tracer's stop */
    uint32_t wall_metric;
    bool was_denied;
};

/* A waiting thread's registers: the two that a look shows, and two that it does not. */
struct wait_position {
    uint64_t pc, sp, fp, link;
};

MUST_USE sp_error *looker_start(struct looker *looker, struct recorder *recorder,
                                uint32_t wall_metric);
/* Fills in the `time`, `sample` and `stack` of an event about a thread. */
enum look_result look_at_wait(struct looker *looker, struct event *event);
MUST_USE sp_error *looker_stop(const struct looker *looker);
void looker_free(struct looker *looker);

/* From the text of /proc/TID/syscall. */
struct system_call system_call_parse(const char *text);
struct wait_position wait_position_of(const struct registers *registers);
/* Adds the other two to a look's registers; false if the look is of another place. */
bool wait_position_complete(const struct wait_position *position, struct registers *registers);
