/* One scenario, run and recorded, with its truth beside what its profile says. */
#pragma once

#include "scenario.h"
#include "truth.h"

#include "libsample/profile/unseen.h"

struct trial {
    struct scenario scenario;
    struct program program;
    struct run run;
    struct truth truth;
    sp_profile *profile;
};

#define SCOPED_TRIAL SCOPED(trial_free) struct trial

/* The run points into the trial, which must therefore stay where it is. */
void trial_run(struct trial *trial, struct scenario scenario);
/* The same, with the CPU time of one function multiplied. */
void trial_run_scaled(struct trial *trial, struct scenario scenario, uint32_t function,
                      double factor);
/* Records the same run again. */
void trial_record(struct trial *trial, struct setup setup);
void trial_free(struct trial *trial);

/* One metric of a profile. */
struct seen {
    int64_t total, samples;
    int64_t of[FUNCTION_COUNT]; /* inclusive */
    int64_t in_brackets;        /* with none of those functions in its stack */
    int64_t in_kernel;          /* under [kernel], or in one of the kernel's own functions */
    int64_t by_cause[UNSEEN_CAUSE_COUNT];
    int64_t unnamed, least_value;
};

struct seen seen_in(const sp_profile *profile, const char *metric);
/* Of the samples that have this label; with any text, if that is NULL. */
struct seen seen_with(const sp_profile *profile, const char *metric, const char *key,
                      const char *text);

/*
 * How far chance takes a sampled amount from its truth, at most once in a million times. By
 * Bernstein's inequality, for samples that each weigh up to `weight`.
 */
int64_t sampling_error(int64_t truth, int64_t weight);
