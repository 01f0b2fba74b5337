/* This toolchain's conventions on top of pprof (specs/format.md): frames, metrics and labels. */
#pragma once

#include "scoped.h"

#include "libsample/base/name_marks.h"

#define FORMAT_COMMENT "sp.format=1"

#define FRAME_TRUNCATED "[truncated]"
#define FRAME_KERNEL "[kernel]"
#define FRAME_UNSAMPLED "[unsampled]"
#define FRAME_UNKNOWN "[unknown]"
#define FRAME_HEAP_PROFILER "[heap profiler]"
/* From massif: callers too small to be listed, and a snapshot without stacks. */
#define FRAME_BELOW_THRESHOLD "[below threshold]"
#define FRAME_NOT_DETAILED "[not detailed]"

/* The mapping of Python's frames, which have no addresses. */
#define LIBRARY_PYTHON "[python]"
#define LIBRARY_V8 "[v8]" /* of its frames that are in no script, such as (idle) */
/* The root of a sample of Python code that has only its native frames, and the label for why. */
#define FRAME_UNREAD "[python unread]"
#define LABEL_UNREAD "python_unread"
#define UNREAD_LATE "late"
#define UNREAD_INCONSISTENT "inconsistent"
#define UNREAD_DENIED "denied"

#define METRIC_CPU "cpu"
#define METRIC_WALL "wall"

/* The values of a format that does not say what they measure. */
#define METRIC_WEIGHT "weight"

/* How many waits a sample of wall time stands for. */
#define METRIC_WAITS "waits"

/* The system call that the thread was in, and the file, peer, child or lock that it acted on. */
#define LABEL_SYSCALL "syscall"
#define LABEL_RESOURCE "resource"
#define CALL_PAGE_FAULT "[page fault]"
#define LABEL_COMMAND "command"
/* In a recording of several events: the metric of the event that was sampled. */
#define LABEL_EVENT "event"
/* The critical path. LABEL_PATH indicates how certain it is that the sample's thread was on it. */
#define METRIC_ELAPSED "elapsed"
#define LABEL_PATH "path"
#define PATH_KNOWN "known"
#define PATH_GUESSED "guessed"
#define PATH_SHARED "shared"
/* On the critical path: a function in the stack that gains little from being made faster, the
 * function that then limits the run, and the gain in percent of the first one's time. */
#define LABEL_LIMITED "limited"
#define LABEL_LIMITED_BY "limited_by"
/* Replaces LABEL_LIMITED_BY if that function may just be running until it is told to stop. */
#define LABEL_TIED_WITH "tied_with"
#define LABEL_GAIN "gain"
#define LABEL_LOCK "lock"
/* For a lock in a variable: its address in its file, which distinguishes equal names. */
#define LABEL_LOCK_ADDRESS "lock_address"
#define SHARED_LOCK_MARK " shared"
/* The type of the lock, as inferred from the futex call and the memory of the lock. */
#define LABEL_LOCK_SHAPE "lock_shape"
#define SHAPE_OF_MUTEX "mutex"
#define SHAPE_OF_RWLOCK "rwlock"
#define SHAPE_OF_GIL "GIL"
#define LABEL_HOLDER "holder"
/* One for each contended lock that the thread held: LABEL_LOCK_ADDRESS, or else its address. */
#define LABEL_HOLDS "holds"
/* Heap metrics, and labels for a block's size, the sampling interval and how it was released. */
#define METRIC_ALLOC_SPACE "alloc_space"
#define METRIC_ALLOC_OBJECTS "alloc_objects"
#define METRIC_INUSE_SPACE "inuse_space"
#define METRIC_INUSE_OBJECTS "inuse_objects"
#define METRIC_PEAK_SPACE "peak_space"
#define METRIC_RELEASED_SPACE "released_space"
/* From massif: the peak with the allocator's overhead and the stacks, and every snapshot. */
#define METRIC_PEAK_TOTAL "peak_total"
#define METRIC_SNAPSHOT_SPACE "snapshot_space"
#define LABEL_SNAPSHOT "snapshot"
#define LABEL_BYTES "bytes"
#define LABEL_RATE "rate"
#define LABEL_RELEASED "released"
#define RELEASED_BY_EXIT "exit"
/* Timed calls. Their samples have the label LABEL_CALL, like every sample taken inside one. */
#define METRIC_CALLS "calls"
#define METRIC_CALL_RUNNING "call_running"
#define METRIC_CALL_RUNNABLE "call_runnable"
#define METRIC_CALL_WAITING "call_waiting"
#define LABEL_CALL "call"
/* The call's running and waiting time, rounded; absent if its end was not seen. */
#define LABEL_CALL_TIME "call_time"
/* The same with its waits for a CPU, where that differs. */
#define LABEL_CALL_ELAPSED "call_elapsed"
#define LABEL_CALL_RECURSIVE "call_recursive"
#define LABEL_CALL_ESTIMATED "call_estimated"
/* On each of the slowest calls, from the start of the run. */
#define LABEL_CALL_START "call_start"
#define LABEL_CALL_END "call_end"
/* In a difference between profiles, "true" on the samples of the base, which are negative. */
#define LABEL_BASE "pprof::base"

static inline bool is_heap_metric_name(const char *name)
{
    return equal(name, METRIC_ALLOC_SPACE) || equal(name, METRIC_ALLOC_OBJECTS) ||
           equal(name, METRIC_INUSE_SPACE) || equal(name, METRIC_INUSE_OBJECTS) ||
           equal(name, METRIC_PEAK_SPACE) || equal(name, METRIC_RELEASED_SPACE) ||
           equal(name, METRIC_PEAK_TOTAL) || equal(name, METRIC_SNAPSHOT_SPACE);
}

/* A size at one time, as opposed to an amount that accrues. */
static inline bool is_level_metric_name(const char *name)
{
    return starts_with(name, "peak_") || starts_with(name, "inuse_");
}

/* Those that are measured for every call, and so have no sampling error. */
static inline bool is_call_metric_name(const char *name)
{
    return equal(name, METRIC_CALLS) || equal(name, METRIC_CALL_RUNNING) ||
           equal(name, METRIC_CALL_RUNNABLE) || equal(name, METRIC_CALL_WAITING);
}

static inline bool is_shared_code_name(const char *name, const char *system_name)
{
    return *system_name && strstr(name, SHARED_CODE_MARK) && !equal(name, system_name);
}

/* Skips any separator at *names, and returns the length of the next name; 0 at the end. */
static inline size_t next_shared_name(const char **names)
{
    *names += starts_with(*names, SHARED_CODE_MARK) ? strlen(SHARED_CODE_MARK) : 0;
    const char *end = strstr(*names, SHARED_CODE_MARK);
    return end ? (size_t)(end - *names) : strlen(*names);
}

/* The first label with this key; its `key` is NULL if there is none. */
sp_label label_find(const sp_profile *profile, sp_labels_id labels, const char *key);

bool has_label(const sp_profile *profile, const char *key);

/* As opposed to another profiler's snapshots of a heap. */
static inline bool is_recorded_heap(const sp_profile *profile)
{
    return succeeded(sp_profile_find_metric(profile, METRIC_RELEASED_SPACE, &(size_t){0}));
}

/* Creates a profile with the format comment. */
MUST_USE sp_error *profile_begin_without_metrics(sp_profile **profile);
/* The same, with the `samples` metric. */
MUST_USE sp_error *profile_begin(sp_profile **profile);
/* Adds a location that has only a name, such as [truncated]. */
MUST_USE sp_error *profile_add_named_location(sp_profile *profile, const char *name,
                                              sp_location_id *id);
