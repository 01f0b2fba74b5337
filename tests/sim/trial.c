#include "trial.h"

#include "must.h"

#include "libsample/profile/conventions.h"

#include <math.h>

void trial_run_scaled(struct trial *trial, struct scenario scenario, uint32_t function,
                      double factor)
{
    *trial = (struct trial){scenario, program_generate(scenario.recipe)};
    program_scale(&trial->program, function, factor);
    trial->run = machine_run(scenario.machine, &trial->program);
    trial->truth = truth_of(&trial->run);
    trial->profile = record_run(&trial->run, scenario.setup);
}

void trial_run(struct trial *trial, struct scenario scenario)
{
    trial_run_scaled(trial, scenario, NO_ID, 1);
}

void trial_record(struct trial *trial, struct setup setup)
{
    sp_profile_free(trial->profile);
    trial->scenario.setup = setup;
    trial->profile = record_run(&trial->run, setup);
}

void trial_free(struct trial *trial)
{
    sp_profile_free(trial->profile);
    run_free(&trial->run);
    program_free(&trial->program);
}

static const char *name_at(const sp_profile *profile, sp_location_id id)
{
    sp_location location = sp_profile_location(profile, id);
    return location.line_count ? sp_profile_function(profile, location.lines[0].function).name : "";
}

static void add_sample(struct reported *reported, const sp_profile *profile, sp_sample sample,
                       int64_t value)
{
    int64_t *owner = &reported->bracketed;
    for (size_t i = 0; i < sample.depth; i++) {
        const char *name = name_at(profile, sample.stack[i]);
        if (name[0] == 'f' && name[1] >= '0' && name[1] <= '9')
            owner = &reported->by_function[strtol(name + 1, NULL, 10)];
        reported->unnamed +=
            !*name || strstr(name, "+0x") || equal(name, FRAME_UNKNOWN) ? value : 0;
    }
    const char *leaf = name_at(profile, sample.stack[0]);
    sp_label cause = label_find(profile, sample.labels, LABEL_CAUSE);
    *owner += value;
    reported->total += value;
    reported->min_value = MIN(reported->min_value, value);
    reported->in_kernel += equal(leaf, FRAME_KERNEL) || starts_with(leaf, "sys_") ? value : 0;
    for (int id = 0; equal(leaf, FRAME_UNSAMPLED) && id < UNSAMPLED_CAUSE_COUNT; id++)
        reported->by_cause[id] +=
            equal(cause.key ? cause.text : "", unsampled_cause_name(id)) ? value : 0;
}

struct reported reported_where(const sp_profile *profile, const char *metric, const char *key,
                               const char *text)
{
    struct reported reported = {0};
    size_t column;
    must(sp_profile_find_metric(profile, metric, &column));
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = sp_profile_sample(profile, i);
        sp_label label = key ? label_find(profile, sample.labels, key) : (sp_label){0};
        if (!key || (label.key && (!text || equal(label.text, text))))
            add_sample(&reported, profile, sample, sample.values[column]);
    }
    return reported;
}

struct reported reported_metric(const sp_profile *profile, const char *metric)
{
    return reported_where(profile, metric, NULL, NULL);
}

int64_t sampling_error(int64_t truth, int64_t weight)
{
    double log_odds = log(1e6), skew = (double)weight * log_odds / 3;
    return (int64_t)(skew + sqrt(skew * skew + 2 * (double)truth * (double)weight * log_odds));
}
