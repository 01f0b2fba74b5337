#include "latency.h"

#include "libsample/profile/conventions.h"

void timed_functions_free(timed_function_vec *functions)
{
    vec_each (function, functions)
        vec_free(&function->batches);
    vec_free(functions);
}

const struct frame *batch_frame(const struct stacks *stacks, const struct call_batch *batch,
                                bool of_caller)
{
    sp_sample sample = stacks_sample(stacks, batch->sample);
    const uint32_t *first = stacks->first_frame.items;
    return &stacks->frames.items[of_caller ? first[sample.stack[sample.depth > 1]]
                                           : first[sample.stack[0] + 1] - 1];
}

/* A valid profile's positive values have a sum that does not overflow. */
static int64_t value_of(const sp_sample *sample, size_t metric)
{
    return metric == SIZE_MAX ? 0 : MAX(sample->values[metric], 0);
}

struct timed_function *timed_function_named(const timed_function_vec *functions, const char *name)
{
    vec_each (function, functions)
        if (equal(function->name, name))
            return function;
    return NULL;
}

sp_error *timed_functions_find(const struct stacks *stacks, timed_function_vec *functions)
{
    const sp_profile *profile = stacks->profile;
    SCOPED_MEMORY string_vec names = {0};
    TRY(list_timed_functions(profile, &names));
    vec_each (name, &names)
        TRY(vec_push(functions, (struct timed_function){.name = *name}));
    size_t calls = metric_named(profile, METRIC_CALLS),
           running = metric_named(profile, METRIC_CALL_RUNNING),
           runnable = metric_named(profile, METRIC_CALL_RUNNABLE),
           waiting = metric_named(profile, METRIC_CALL_WAITING);
    for (uint32_t i = 0; functions->count && i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        int64_t count = value_of(&sample, calls);
        struct timed_function *function =
            count ? timed_function_named(functions, stacks_label(stacks, i, LABEL_CALL).text)
                  : NULL;
        if (!function)
            continue;
        sp_label time = stacks_label(stacks, i, LABEL_CALL_TIME);
        struct call_batch batch = {
            i, time.number,
            .sums = {count, time.key ? 0 : count,
                     stacks_label(stacks, i, LABEL_CALL_RECURSIVE).key ? count : 0,
                     value_of(&sample, running), value_of(&sample, runnable),
                     value_of(&sample, waiting),
                     stacks_label(stacks, i, LABEL_CALL_ESTIMATED).key ? count : 0}};
        function->row = &stacks->rows.items[batch_frame(stacks, &batch, false)->row];
        TRY(vec_push(&function->batches, batch));
    }
    return NULL;
}

double mean_time(const struct batch_sums *sums, enum call_measure measure)
{
    double time = (double)sums->running_ns + (double)sums->waiting_ns +
                  (measure == CALL_ELAPSED ? (double)sums->runnable_ns : 0);
    return timed_calls(sums) > 0 ? time / (double)timed_calls(sums) : 0;
}

void batch_sums_include(struct batch_sums *sums, const struct batch_sums *part)
{
    sums->calls += part->calls;
    sums->unseen += part->unseen;
    sums->recursive += part->recursive;
    sums->estimated += part->estimated;
    sums->running_ns += part->running_ns;
    sums->runnable_ns += part->runnable_ns;
    sums->waiting_ns += part->waiting_ns;
}

struct batch_sums sum_of_batches(const call_batch_vec *batches)
{
    struct batch_sums sums = {0};
    vec_each (batch, batches) {
        const struct batch_sums *own = &batch->sums;
        batch_sums_include(&sums, own->recursive ? &(struct batch_sums){own->calls, own->unseen,
                                                                        .recursive = own->recursive,
                                                                        .estimated = own->estimated}
                                                 : own);
    }
    return sums;
}

static int compare_batches(const void *left, const void *right, void *context)
{
    const struct call_batch *a = left, *b = right;
    enum call_measure measure = *(const enum call_measure *)context;
    return COMPARE(a->sums.unseen > 0, b->sums.unseen > 0)
               ?: COMPARE(mean_time(&a->sums, measure), mean_time(&b->sums, measure))
               ?: COMPARE(a->sample, b->sample);
}

void batches_sort(call_batch_vec *batches, enum call_measure measure)
{
    vec_sort_with(batches, compare_batches, &measure);
}

double batches_quantile(const call_batch_vec *batches, enum call_measure measure, double quantile)
{
    struct batch_sums all = sum_of_batches(batches);
    double rank = fmin(quantile, 1) * (double)timed_calls(&all), passed = 0;
    vec_each (batch, batches) {
        passed += (double)timed_calls(&batch->sums);
        if (passed >= rank)
            return mean_time(&batch->sums, measure);
    }
    return 0;
}

sp_error *batches_list_classes(const call_batch_vec *batches, call_class_vec *classes)
{
    vec_each (batch, batches)
        if (!batch->sums.unseen && !batch->sums.recursive)
            TRY(vec_push(classes, (struct call_class){batch->class_ns, batch->sums.calls}));
    call_classes_sort(classes);
    return NULL;
}
