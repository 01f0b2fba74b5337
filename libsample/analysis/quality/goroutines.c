#include "goroutines.h"

#include "libsample/profile/conventions.h"

enum { NOTABLE_PERCENT = 5 };

#define SCHEDULER "runtime.schedule"

static bool is_in_scheduler(const struct stacks *stacks, sp_location_id id)
{
    sp_location location = selected_location(&stacks->selection, id);
    for (size_t i = 0; i < location.line_count; i++)
        if (equal(sp_profile_function(stacks->profile, location.lines[i].function).name, SCHEDULER))
            return true;
    return false;
}

sp_error *warn_of_parked_goroutines(struct warnings *warnings, const struct stacks *stacks)
{
    if (!equal(stacks->type.name, METRIC_WALL) && !equal(stacks->type.name, METRIC_ELAPSED))
        return NULL;
    bool has_scheduler = false;
    for (sp_function_id id = 0; id < sp_profile_function_count(stacks->profile); id++)
        has_scheduler |= equal(sp_profile_function(stacks->profile, id).name, SCHEDULER);
    int64_t idle = 0;
    for (size_t i = 0; has_scheduler && i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        bool is_idle = false;
        for (size_t at = 0; at < sample.depth && !is_idle; at++)
            is_idle = is_in_scheduler(stacks, sample.stack[at]);
        idle += is_idle ? MAX(sample.values[stacks->metric], 0) : 0;
    }
    double percent = stacks_percent(stacks, idle);
    return percent < NOTABLE_PERCENT
               ? NULL
               : warn_of_share(warnings, "goroutines", percent,
                               "goroutines' waits for locks, channels and timers are missing: "
                               "%.0f%% of the total is in Go's scheduler instead",
                               percent);
}
