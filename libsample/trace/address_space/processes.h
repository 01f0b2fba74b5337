/* Which processes and threads there are, what they are called, and what each process has mapped. */
#pragma once

#include "images.h"
#include "libsample/trace/events/label_sets.h"

#include "libsample/base/keyed.h"

struct region {
    uint64_t start, end, offset;
    struct image *image;
};

struct process {
    VEC(struct region) regions; /* sorted, and never overlapping */
    struct image *program, *jit;
    const char *command; /* or NULL */
    uint32_t layout;     /* changes with `regions`; processes that share it have equal ones */
    uint32_t thread_count;
    bool is_starting; /* since exec, no sample has shown it in user space */
};

struct thread {
    uint32_t pid;
    uint32_t labels; /* NO_ID until they are needed */
    const char *name, *labelled_command;
    uint32_t last_stack;  /* NO_ID before its first sample */
    uint64_t exit_number; /* 0 while it lives */
};

/* A thread is still sampled on its way out, after its exit has been told. */
enum { EXITS_REMEMBERED = 256 };

/* All zeros, with the pointers set, is an empty set. */
struct processes {
    struct images *images;
    struct label_sets *label_sets;
    struct process kernel;
    KEYED(struct process) by_pid;
    KEYED(struct thread) threads;
    struct interner names;
    uint32_t last_layout;
    uint64_t exit_count;
    uint32_t exited[EXITS_REMEMBERED];
};

void processes_free(struct processes *processes);
/* Takes the events that are of processes. */
MUST_USE sp_error *processes_apply(struct processes *processes, const struct event *event);
/* The event's process or thread, which is added if it is new. Adding one moves the others. */
MUST_USE sp_error *process_of(struct processes *processes, uint32_t pid, struct process **process);
MUST_USE sp_error *thread_of(struct processes *processes, const struct event *event,
                             struct thread **thread);
/* The set of labels that says who the event's thread is now. */
MUST_USE sp_error *thread_labels(struct processes *processes, const struct event *event,
                                 uint32_t *labels);
