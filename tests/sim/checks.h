/* Assertions that print the seed. `build/simulate SEED drawn` reproduces a drawn scenario. */
#pragma once

#include "trial.h"

#include "tests/unit/support.h"

static inline double in_millions(int64_t amount)
{
    return (double)amount / 1e6;
}

/* The largest sample weight at the default rate: the longest period that a thread can inherit. */
#define MAX_SAMPLE_WEIGHT_NS (3 * NS_PER_MS)

#define expect_between(trial, what, value, min, max)                                    \
    cr_expect((value) >= (min) && (value) <= (max),                                     \
              "seed %" PRIu64 ", %s: %.3f is not within %.3f to %.3f (millions)",       \
              (trial).scenario.recipe.seed, what, in_millions(value), in_millions(min), \
              in_millions(max))
#define expect_equal(trial, what, value, truth) expect_between(trial, what, value, truth, truth)
#define expect_near(trial, what, value, truth, error) \
    expect_between(trial, what, value, (truth) - (error), (truth) + (error))

enum recorder_kind { PERF_AS_USER, PERF_AS_ROOT, PTRACE, RECORDER_KINDS };

/* One shape with no bystanders, recorded with wall time on a quiet machine. */
static inline struct scenario scenario_of(enum shape shape, enum recorder_kind recorder,
                                          uint32_t cpus, uint64_t seed)
{
    struct scenario scenario = scenario_quiet(seed, cpus);
    scenario.recipe.shape = shape;
    scenario.recipe.bystanders = -1;
    scenario.setup.engine = recorder == PTRACE ? ENGINE_PTRACE : ENGINE_PERF;
    scenario.setup.as_root = recorder == PERF_AS_ROOT;
    scenario.setup.wall = true;
    return scenario;
}
