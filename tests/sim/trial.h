/* One scenario after it has been run and recorded: the truth, and the profile to check. */
#pragma once

#include "scenario.h"
#include "truth.h"

#include "libsample/profile/unsampled_cause.h"

struct trial {
    struct scenario scenario;
    struct program program;
    struct run run;
    struct truth truth;
    sp_profile *profile;
};

#define SCOPED_TRIAL SCOPED(trial_free) struct trial

/* The run points into the trial, so the trial must not be moved. */
void trial_run(struct trial *trial, struct scenario scenario);
/* The same, with one function's durations multiplied by `factor`. */
void trial_run_scaled(struct trial *trial, struct scenario scenario, uint32_t function,
                      double factor);
/* Records the same run again. */
void trial_record(struct trial *trial, struct setup setup);
void trial_free(struct trial *trial);

/* The values that a profile reports for one metric. */
struct reported {
    int64_t total;
    int64_t by_function[FUNCTION_COUNT]; /* inclusive */
    int64_t bracketed;                   /* samples whose stack contains none of those functions */
    int64_t in_kernel; /* under [kernel], or in one of the kernel's own functions */
    int64_t by_cause[UNSAMPLED_CAUSE_COUNT];
    int64_t unnamed, min_value;
};

struct reported reported_metric(const sp_profile *profile, const char *metric);
/* Only the samples with the label `key`, and with the value `text` unless that is NULL. */
struct reported reported_where(const sp_profile *profile, const char *metric, const char *key,
                               const char *text);

/*
 * The sampling error that is exceeded with a probability of at most 1e-6, by Bernstein's
 * inequality, if no sample weighs more than `weight`.
 */
int64_t sampling_error(int64_t truth, int64_t weight);
