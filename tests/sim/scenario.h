/*
 * The simulator tests the `trace` layer against an exact ground truth, without a real kernel.
 * Its input is a scenario: a recipe for a program, a machine, and the recorder's setup.
 *
 * 1. program.c (or compose.c) generates the program: a list of steps for each thread.
 * 2. machine.c runs it on a model kernel, and logs each change of a thread's state.
 * 3. truth.c sums that log by function.
 * 4. recording.c replays the same log to perf_model.c or ptrace_model.c, which post the events
 *    that the real engine would. The real `trace` layer turns those into a profile, and reads its
 *    clock and binaries from system.c.
 *
 * trial.c runs all four stages, for the tests and for the command line (simulate/main.c).
 *
 * The machine is independent of the recorder, so recording does not perturb a run, and one run can
 * be recorded in many ways. All randomness derives from the seeds, which reproduce a profile byte
 * for byte. Reordering random draws changes the figures pinned in tests/cli/golden.
 */
#pragma once

#include "recording.h"

enum { MAX_SIMULATED_CPUS = 128 };

struct scenario {
    struct recipe recipe;
    struct machine machine;
    struct setup setup;
};

/* Any program on 1 to 128 CPUs, with or without load, stolen time and lost records. */
struct scenario scenario_draw(uint64_t seed);
/* A random program on an otherwise idle machine, recorded with perf by an ordinary user. */
struct scenario scenario_quiet(uint64_t seed, uint32_t cpus);
