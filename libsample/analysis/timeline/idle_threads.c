#include "idle_threads.h"

#include "lanes.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/unsampled_cause.h"

/* Even an idle thread runs at startup and exit, and when a timer wakes it. That time stays shown.
 */
#define MAX_ACTIVE_SHARE 0.05
enum { MAX_NAMES = 3 };

struct thread_sums {
    double wall, active; /* active: on CPU, on the critical path, or waiting for a lock */
    double waits;
    const char *name; /* NULL for the time that has no thread */
};

static bool is_idle(const struct thread_sums *sums)
{
    return sums->name && sums->wall > 0 && sums->active <= MAX_ACTIVE_SHARE * sums->wall;
}

/* Such a thread had work to do, even if no sample saw it. */
static bool was_preempted(const struct stacks *stacks, uint32_t index)
{
    return equal(stacks_label(stacks, index, LABEL_CAUSE).text,
                 unsampled_cause_name(UNSAMPLED_PREEMPTED));
}

static void add_sample(const struct stacks *stacks, uint32_t index, size_t path_metric,
                       size_t waits_metric, struct thread_sums *sums)
{
    sp_sample sample = stacks_sample(stacks, index);
    double wall = (double)sample.values[stacks->metric];
    sums->wall += wall;
    sums->waits += waits_metric == SIZE_MAX ? 0 : (double)sample.values[waits_metric];
    if (stacks_label(stacks, index, "tid").key)
        sums->name = stacks_label(stacks, index, "comm").text;
    if (!is_waiting(stacks, index) || waits_for_holder(stacks, index) ||
        was_preempted(stacks, index))
        sums->active += wall;
    /* Other runnable time is excluded: under load, even an idle thread waits for a CPU to exit. */
    else if (path_metric != SIZE_MAX && !equal(state_of_sample(stacks, index), "runnable"))
        sums->active += (double)sample.values[path_metric];
}

/* Kernel time may have no thread. Those that wake most often are likeliest to have used it. */
static void share_unowned_time(struct thread_sums *threads, size_t count)
{
    double unowned = 0, waits = 0;
    for (size_t i = 0; i < count; i++) {
        unowned += threads[i].name ? 0 : threads[i].active;
        waits += MAX(threads[i].waits - 1, 0.0);
    }
    for (size_t i = 0; waits > 0 && i < count; i++)
        threads[i].active += unowned * MAX(threads[i].waits - 1, 0.0) / waits;
}

static sp_error *add_name(struct interner *names, const char *name, struct text *list)
{
    uint32_t id;
    size_t known = names->keys.count;
    TRY(intern_string(names, name, &id));
    if (id == known && known <= MAX_NAMES)
        text_printf(list, "%s%s", known ? ", " : "", known < MAX_NAMES ? name : "...");
    return text_check(list);
}

sp_error *idle_threads_find(const struct stacks *stacks, struct idle_threads *idle)
{
    SCOPED_MEMORY id_vec thread_of_labels = {0};
    SCOPED_VEC(struct thread_sums) threads = {0};
    SCOPED(interner_free) struct interner names = {0};
    size_t count, path_metric = metric_named(stacks->profile, METRIC_ELAPSED),
                  waits_metric = metric_named(stacks->profile, METRIC_WAITS);
    if (stacks->kind != METRIC_KIND_WALL || stacks->is_difference)
        return NULL;
    TRY(number_threads(stacks->profile, &thread_of_labels, &count));
    TRY(vec_extend_to(&threads, count));
    for (uint32_t i = 0; i < stacks->sample_count; i++)
        add_sample(stacks, i, path_metric, waits_metric,

                   &threads.items[thread_of_labels.items[stacks_sample(stacks, i).labels]]);
    share_unowned_time(threads.items, count);
    bool any_is_active = false;
    vec_each (sums, &threads)
        any_is_active |= sums->name && sums->wall > 0 && !is_idle(sums);
    vec_each (sums, &threads)
        if (any_is_active && is_idle(sums)) {
            idle->count++;
            TRY(add_name(&names, *sums->name ? sums->name : "[unnamed]", &idle->names));
        }
    for (uint32_t i = 0; idle->count && i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        bool is_folded =
            is_idle(&threads.items[thread_of_labels.items[sample.labels]]) && is_waiting(stacks, i);
        idle->total += is_folded ? sample.values[stacks->metric] : 0;
        TRY(vec_push(&idle->has_sample, is_folded));
    }
    return NULL;
}

void idle_threads_free(struct idle_threads *idle)
{
    vec_free(&idle->has_sample);
    text_free(&idle->names);
}
