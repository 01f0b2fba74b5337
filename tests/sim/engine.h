/* The interface of the two engine models. Each mirrors its real engine in libsample/record. */
#pragma once

#include "recording.h"
#include "system.h"

#include "libsample/base/random.h"
#include "libsample/trace/trace.h"

struct session {
    const struct run *run;
    struct setup setup;
    struct run_snapshot snapshot;
    struct system system;
    struct random random;
    struct trace *trace;
    uint32_t cpu_metric, wall_metric;
    int64_t period_ns;
    int64_t clocked_ns; /* perf only: the CPU time according to the sampling clocks */
};

struct engine_model {
    const char *name;
    void *(*start)(struct session *session);
    /* Posts the events that occur before `time`. The snapshot does not change meanwhile. */
    void (*advance)(void *engine, int64_t time);
    /* The snapshot already includes the change; `before` is the thread's previous state. */
    void (*observe)(void *engine, const struct change *change,
                    const struct thread_snapshot *before);
    /* At the end of a profile: posts the pending events and the unsampled time. */
    void (*flush)(void *engine, int64_t time);
    void (*free)(void *engine);
};

extern const struct engine_model perf_model, ptrace_model;

static inline struct event event_of(enum event_kind kind, const struct thread_snapshot *thread,
                                    int64_t time)
{
    return (struct event){
        .kind = kind, .pid = thread->pid, .tid = thread->tid, .time = (uint64_t)time};
}

void post(struct session *session, const struct event *event);
void post_with_stack(struct session *session, struct event *event,
                     const struct thread_snapshot *thread, bool with_kernel);
/* Posts the name, command line and mappings of a process, after exec or when found running. */
void post_process(struct session *session, const struct thread_snapshot *leader, int64_t time,
                  bool is_exec);
