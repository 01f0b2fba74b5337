/*
 * The program's measurements of itself, in memory that all its processes share.
 *
 * Each figure is a range. The lower bound is timed from inside a function or thread, and the upper
 * from outside, so the range covers the cost of measuring wherever a profile charges it.
 */
#pragma once

#include "call.h"

#include <err.h>
#include <pthread.h>
#include <stdbool.h>

/* Descriptors that outlive an exec. */
enum { TRUTH_FD = 10, REQUESTS_IN, REQUESTS_OUT, REPLIES_IN, REPLIES_OUT };

void truth_create(void);
void truth_inherit(void);
pthread_mutex_t *shared_lock(void);

#define STATUS_BROKEN 99

static inline void require(bool ok, const char *what)
{
    if (!ok)
        err(STATUS_BROKEN, "%s", what);
}

/* A profile must exclude time before `launched`, and include time after the gate opens. */
void truth_close_gate(void);
void truth_open_gate(int64_t launched);

void measure(const char *name, measured_function *function, int64_t length);

/* Each adds a thread's lifetime, from `start` until now. */
void add_lifetime_from_inside(int64_t start);
void add_lifetime_from_outside(int64_t start);
void add_process_cpu(void);

void truth_print(void);
