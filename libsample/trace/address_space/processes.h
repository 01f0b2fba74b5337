/* Tracks processes and threads, their names, and each process's mappings. */
#pragma once

#include "images.h"

#include "libsample/base/keyed.h"
#include "libsample/trace/events/label_sets.h"

struct process {
    VEC(struct region) regions; /* sorted, and never overlapping */
    struct image *program, *jit;
    const char *command; /* or NULL */
    uint32_t layout;     /* a version of `regions`; equal values imply equal regions */
    uint32_t thread_count;
    bool is_starting; /* no sample has been in user space since exec */
};

struct thread {
    uint32_t pid;
    uint32_t labels; /* NO_ID until first needed */
    const char *name, *labelled_command;
    uint32_t last_stack;  /* NO_ID before its first sample */
    uint8_t interpreter;  /* the enum interpreter_state of that stack */
    uint64_t exit_number; /* its position in the order of exits; 0 while alive */
};

/* A thread can still be sampled after its exit event, so the latest exited threads are kept. */
enum { EXITS_REMEMBERED = 256 };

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
/* Applies a process or thread event, and ignores any other. */
MUST_USE sp_error *processes_apply(struct processes *processes, const struct event *event);
/* Find or add a process or thread. Adding one invalidates pointers to the others. */
MUST_USE sp_error *process_of(struct processes *processes, uint32_t pid, struct process **process);
MUST_USE sp_error *thread_of(struct processes *processes, const struct event *event,
                             struct thread **thread);
/* The labels that currently identify the event's thread: pid, tid, comm and command. */
MUST_USE sp_error *thread_labels(struct processes *processes, const struct event *event,
                                 uint32_t *labels);
