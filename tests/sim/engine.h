/* What the models of the two engines share. Each follows its real one in libsample/record. */
#pragma once

#include "recording.h"
#include "system.h"

#include "libsample/base/random.h"
#include "libsample/trace/trace.h"

struct session {
    const struct run *run;
    struct setup setup;
    struct scene scene;
    struct system system;
    struct random random;
    struct trace *trace;
    uint32_t cpu_metric, wall_metric;
    int64_t period_ns;
    int64_t
        clocked_ns; /* the CPU time by the engine's own count, where that is the sampling clock's */
};

struct engine_model {
    const char *name;
    void *(*start)(struct session *session);
    /* Posts what it finds up to `time`, in a scene that stays as it is. */
    void (*advance)(void *engine, int64_t time);
    /* The scene has the change already; `before` is how its thread was. */
    void (*observe)(void *engine, const struct change *change, const struct live_thread *before);
    /* Where a profile ends: posts what it owes, and what it has missed. */
    void (*count)(void *engine, int64_t time);
    void (*free)(void *engine);
};

extern const struct engine_model perf_model, ptrace_model;

static inline struct event event_of(enum event_kind kind, const struct live_thread *thread,
                                    int64_t time)
{
    return (struct event){
        .kind = kind, .pid = thread->pid, .tid = thread->tid, .time = (uint64_t)time};
}

void post(struct session *session, const struct event *event);
void post_with_stack(struct session *session, struct event *event, const struct live_thread *thread,
                     bool with_kernel);
/* The name, command line and mappings of a process that has called exec, or that is found running.
 */
void post_process(struct session *session, const struct live_thread *leader, int64_t time,
                  bool is_exec);
