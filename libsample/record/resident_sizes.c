#include "resident_sizes.h"

#include "synthesize.h"
#include "task_table.h"

#include "libsample/record/os/procfs.h"

enum {
    READINGS_PER_AGE = 256, /* so the count grows only with the logarithm of the run's length */
    READINGS_PER_INTERVAL = 8,
    PAUSE_PER_COST = 1000, /* reading takes at most 0.1% of a CPU */
};

#define MAX_PAUSE_NS (10 * NS_PER_S) /* in a long interval */

struct schedule_of_readings {
    int64_t first_at, next_at;
};

static sp_error *read_all(struct recorder *recorder)
{
    vec_each (process, &recorder->task_table->processes) {
        struct event event = event_about(EVENT_MEMORY, process->pid, process->pid, 0);
        if (process_resident_size(process->pid, &event.memory.anonymous, &event.memory.file))
            TRY(recorder_post(recorder, &event));
    }
    return NULL;
}

static sp_error *act(struct source *source, int64_t now)
{
    struct schedule_of_readings *schedule = source->state;
    struct recorder *recorder = source->recorder;
    /* Until its exec, the command is a copy of the recorder. */
    if (now < schedule->next_at || !recorder->task_table->processes.count ||
        (recorder->command->pid && !recorder->command->has_started))
        return NULL;
    schedule->first_at = schedule->first_at ?: now;
    int64_t every_ns = recorder->options->every_ns,
            pause_ns = every_ns ? MIN(every_ns / READINGS_PER_INTERVAL, MAX_PAUSE_NS)
                                : (now - schedule->first_at) / READINGS_PER_AGE,
            began_ns = thread_cpu_ns();
    TRY(read_all(recorder));
    int64_t cost_ns = thread_cpu_ns() - began_ns;
    schedule->next_at = now + MAX(pause_ns, PAUSE_PER_COST * cost_ns);
    return NULL;
}

const struct source_kind resident_sizes_source = {
    .name = "resident sizes", .state_size = sizeof(struct schedule_of_readings), .act = act};
