/* Produces the profile that sprec would record of a run, using the real `trace` layer. */
#pragma once

#include "machine.h"

#include "libsample/record/session/record.h"

/* Which of the perf engine's rings overflows intermittently. */
enum loss { LOSS_NONE, LOSS_OF_SAMPLES, LOSS_OF_SWITCHES, LOSS_OF_TASKS, LOSS_COUNT };

struct setup {
    uint64_t seed;
    enum engine_choice engine;
    bool as_root, wall;
    uint32_t rate;        /* 0 for sprec's default */
    uint64_t heap_rate;   /* 0 for no heap */
    uint8_t downsampling; /* how many times the probability of each heap sample is halved */
    enum loss loss;
    int64_t checkpoint_ns; /* if not 0, the profile is built from checkpoints this far apart */
    int64_t every_ns;      /* if not 0, the profile is the sum of intervals this long */
};

/* The caller frees the profile. */
sp_profile *record_run(const struct run *run, struct setup setup);
