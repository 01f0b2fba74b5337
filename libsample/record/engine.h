/* What a way of sampling has to offer. All calls come from one thread, kept for the purpose. */
#pragma once

#include "command.h"
#include "waits.h"

#include <sys/signalfd.h>
#include <unistd.h>

/* Each is written by the engine's thread and may be read, atomically, by another. */
struct engine_counts {
    int64_t lost, throttled;
    int64_t counted;   /* the event's total by the engine's own counter, once stopped; or 0 */
    int64_t unwatched; /* threads that were missed, or may have been */
    int64_t biased;    /* samples that may be drawn to system calls */
    int64_t crowded;   /* ticks that were skipped, as other threads vied for the CPU */
};

struct engine {
    const struct engine_kind *kind;
    const struct record_options *options;
    struct command *command;
    struct channel *channel;
    struct wait_sampler waits;
    int signals;       /* a signalfd; a step ends early when it is readable */
    int child_signals; /* a signalfd for SIGCHLD, which is the engine's to read */
    int64_t period_ns;
    bool sees_kernel;
    struct engine_counts counts;
    void *state;
};

struct engine_kind {
    const char *name;
    /* Attaches to the target. *denied is set if the system does not allow this engine. */
    sp_error *(*start)(struct engine *engine, bool *denied);
    /* Samples for a few milliseconds, sends the events, and collects children that have ended. */
    sp_error *(*step)(struct engine *engine);
    /* Sends what is left, and leaves the target as it was. */
    sp_error *(*stop)(struct engine *engine);
    void (*free)(struct engine *engine);
};

extern const struct engine_kind perf_engine;
/* Built for x86-64 alone: elsewhere the kernel hides a broken-off system call from the tracer. */
extern const struct engine_kind ptrace_engine;

static inline void count_add(int64_t *count, int64_t amount)
{
    __atomic_add_fetch(count, amount, __ATOMIC_RELAXED);
}

static inline int64_t count_read(const int64_t *count)
{
    return __atomic_load_n(count, __ATOMIC_RELAXED);
}

/* A traced command can stop only with our help, so its tracer holds these back until it has. */
static inline sigset_t job_control_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGTTIN);
    sigaddset(&signals, SIGTTOU);
    return signals;
}

static inline bool take_child_signal(const struct engine *engine)
{
    struct signalfd_siginfo signal;
    return read(engine->child_signals, &signal, sizeof signal) > 0;
}

/* The process to profile: the one to attach to, or else the command. */
static inline uint32_t engine_target(const struct engine *engine)
{
    return (uint32_t)(engine->options->pid ? engine->options->pid : engine->command->pid);
}
