/* A run, as sprec would have recorded it: an engine's events go through the real `trace`. */
#pragma once

#include "machine.h"

#include "libsample/record/session/record.h"

/* Which of the perf engine's rings overflows now and then. */
enum loss { LOSS_NONE, LOSS_OF_SAMPLES, LOSS_OF_SWITCHES, LOSS_OF_TASKS, LOSS_COUNT };

struct setup {
    uint64_t seed;
    enum engine_choice engine;
    bool as_root, wall;
    uint32_t rate;      /* 0 for sprec's default */
    uint64_t heap_rate; /* 0 for no heap */
    uint8_t thinning;   /* how often the chance of each heap sample is halved */
    enum loss loss;
    int64_t
        checkpoint_ns; /* if not 0, the profile is put together from checkpoints this far apart */
    int64_t every_ns;  /* if not 0, it is the sum of intervals this long */
};

/* The caller frees it. */
sp_profile *record_run(const struct run *run, struct setup setup);
