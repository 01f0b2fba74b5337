/* Sampling periods that do not resonate with the program or with the kernel's tick. */
#pragma once

#include "libsample/base/random.h"

#include <time.h>

/* A random period within 4% of 1 / rate. */
int64_t choose_period(double rate, struct random *random);
/* Minimizes the wake-up latency of the calling thread and of the threads that it starts. */
void wake_promptly(void);
/* Otherwise the calling thread, once woken, waits until the running one blocks, and goes first. */
bool preempt_on_waking(bool preempts);
bool pin_to_cpu(int cpu);

static inline struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}
