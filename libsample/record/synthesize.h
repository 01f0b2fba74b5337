/* Events synthesized from /proc, for state that no kernel record reports. */
#pragma once

#include "recorder.h"

#include "libsample/base/input.h"

/* An event with only its kind, subject and time set. */
static inline struct event event_about(enum event_kind kind, uint32_t pid, uint32_t tid,
                                       int64_t time)
{
    return (struct event){.kind = kind, .pid = pid, .tid = tid, .time = (uint64_t)time};
}

/* Consumes the result of read_code_mappings(), or an empty vector. */
MUST_USE sp_error *synthesize_mappings(struct recorder *recorder, uint32_t pid, uint32_t tid,
                                       int64_t time, byte_vec *lines);
MUST_USE sp_error *synthesize_name(struct recorder *recorder, uint32_t pid, uint32_t tid,
                                   int64_t time, const char *name, bool drops_mappings);
/* Posts a process's current threads and mappings, replacing what was known at `time`. */
MUST_USE sp_error *synthesize_process(struct recorder *recorder, uint32_t pid, int64_t time);
MUST_USE sp_error *synthesize_kernel(struct recorder *recorder, int64_t time);
