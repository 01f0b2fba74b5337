/* A program, a machine and a way to record: all that one simulation needs, from one seed. */
#pragma once

#include "recording.h"

enum { MOST_CPUS = 128 };

struct scenario {
    struct recipe recipe;
    struct machine machine;
    struct setup setup;
};

/* Any program on 1 to 128 CPUs, with or without load, stolen time and lost records. */
struct scenario scenario_draw(uint64_t seed);
/* A drawn program on a machine that it has to itself, recorded by an ordinary user with perf. */
struct scenario scenario_quiet(uint64_t seed, uint32_t cpus);
