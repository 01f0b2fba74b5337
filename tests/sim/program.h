/* Programs with threads, processes, locks, queues, pipes, timers and allocations, from a seed. */
#pragma once

#include "step.h"

#include "libsample/base/vec.h"

#include <stdio.h>

/* The code of one thread. Task 0 is the program's main thread. */
struct task {
    VEC(struct step) steps;
    bool is_process; /* leads a new process, whose other threads are killed when it exits */
    bool loops;      /* until its process ends */
};

struct program {
    VEC(struct task) tasks;
    uint32_t function_count, block_count;
    bool has_alarms;
    uint32_t object_count; /* mutexes, queues and pipes */
    struct {
        uint32_t writer, reader; /* tasks */
    } pipes[MAX_OBJECTS];
};

/* A program is one or more phases, each of one shape, and perhaps some bystanders. */
enum shape {
    SHAPE_ANY, /* several phases of random shapes */
    SHAPE_SERIAL,
    SHAPE_THREADS,   /* a thread for each job */
    SHAPE_PROCESSES, /* a process for each job */
    SHAPE_POOL,      /* workers that synchronize after each round */
    SHAPE_LOCK,
    SHAPE_QUEUE,
    SHAPE_HAND_OFF,
    SHAPE_PIPELINE,
    SHAPE_HEAP,
    SHAPE_FREE, /* see compose.h; never chosen at random */
    SHAPE_COUNT
};

extern const char *const shape_names[SHAPE_COUNT];

/* Fields that are 0 are drawn from the seed. */
struct recipe {
    uint64_t seed;
    enum shape shape;
    uint32_t width;   /* the threads or processes of a phase */
    int64_t step_ns;  /* a typical step */
    int64_t phase_ns; /* the typical work of each of a phase's threads */
    int bystanders;   /* threads that nobody waits for; negative for none */
};

struct program program_generate(struct recipe recipe);
void program_free(struct program *program);
uint32_t new_function(struct program *program);
uint32_t new_object(struct program *program);
/* Multiplies the duration of one function's compute, system call and sleep steps. */
void program_scale(struct program *program, uint32_t function, double factor);
/* The actor's input: "task IS_PROCESS LOOPS STEPS", then "KIND FUNCTION OBJECT AMOUNT" per step. */
void program_print(const struct program *program, FILE *out);
