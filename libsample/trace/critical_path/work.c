#include "work.h"

void work_free(struct work *work)
{
    vec_free(&work->items);
    interner_free(&work->names);
    interner_free(&work->call_paths);
    vec_free(&work->call_path_of_stack);
    vec_free(&work->functions);
    int_map_free(&work->sample_counts);
    vec_free(&work->main_call_paths);
}

static sp_error *add_functions(struct work *work, const struct site *site)
{
    const struct module *module = site->image->module;
    const char *file = base_name(module->path);
    if (module->kind == MODULE_KERNEL || equal(file, "[vdso]") || starts_with(file, "libc.so"))
        return NULL;
    for (uint32_t i = 0; i < site->frame_count; i++) {
        TRY(vec_push(&work->functions, 0));
        TRY(intern_string(&work->names, site->frames[i].name ?: file, vec_last(&work->functions)));
    }
    return NULL;
}

sp_error *work_call_path(struct work *work, uint32_t stack, uint32_t *call_path)
{
    const struct stack_table *stacks = work->ledger->context.stacks;
    while (work->call_path_of_stack.count <= stack)
        TRY(vec_push(&work->call_path_of_stack, NO_ID));
    *call_path = work->call_path_of_stack.items[stack];
    if (*call_path != NO_ID)
        return NULL;
    struct site_list sites = stack_sites(stacks, stack);
    work->functions.count = 0;
    for (size_t i = 0; i < sites.depth; i++)
        if (stacks->sites->list.items[sites.ids[i]])
            TRY(add_functions(work, stacks->sites->list.items[sites.ids[i]]));
    TRY(intern(&work->call_paths, work->functions.items, work->functions.count * sizeof(uint32_t),
               call_path));
    work->call_path_of_stack.items[stack] = *call_path;
    return NULL;
}

uint32_t work_sample_count(const struct work *work, uint32_t thread, uint32_t call_path)
{
    uint32_t count = int_map_get(&work->sample_counts, id_pair(thread, call_path));
    return count == NO_ID ? 0 : count;
}

bool work_is_shared(const struct work *work, uint32_t thread, uint32_t other)
{
    return work_sample_count(work, thread, work->main_call_paths.items[other]) > 0;
}

static sp_error *count_sample(struct work *work, const struct work_item *item)
{
    uint32_t call_path, *main = &work->main_call_paths.items[item->thread];
    TRY(work_call_path(work, work_key(work, item).stack, &call_path));
    uint32_t count = work_sample_count(work, item->thread, call_path) + 1;
    if (!call_path_functions(work, call_path).count)
        return NULL;
    *main = count > work_sample_count(work, item->thread, *main) ? call_path : *main;
    return int_map_put(&work->sample_counts, id_pair(item->thread, call_path), count);
}

static int compare_items(const void *left, const void *right)
{
    const struct work_item *a = left, *b = right;
    return 2 * COMPARE(a->time, b->time) + COMPARE(a->aggregate, b->aggregate);
}

sp_error *work_gather(struct work *work, const struct history *history,
                      const struct label_sets *label_sets, int64_t start, int64_t end)
{
    const struct account_context *context = &work->ledger->context;
    TRY(symbolizer_catch_up(context->stacks->sites->symbolizer));
    TRY(ids_reset(&work->main_call_paths, history->threads.count));
    vec_each (moment, &work->ledger->aggregates.log.moments) {
        struct work_item item = {.weight = moment->weight * NS_PER_US,
                                 .ended_at = (moment->start_us + moment->duration_us) * NS_PER_US,
                                 .aggregate = (uint32_t)moment->sample};
        struct aggregate_key key = work_key(work, &item);
        item.on_cpu = key.metric == context->sampled_metric;
        item.time = item.ended_at - (item.on_cpu ? 0 : moment->duration_us * NS_PER_US / 2);
        if (item.time < start || item.time >= end ||
            (!item.on_cpu && (key.metric != context->wall_metric || key.state != STATE_RUNNABLE)))
            continue;
        uint32_t tid = (uint32_t)label_sets_number(label_sets, key.thread_labels, "tid");
        item.thread = history_thread_at(history, tid, item.time);
        if (item.thread == NO_ID)
            continue;
        TRY(vec_push(&work->items, item));
        if (item.on_cpu)
            TRY(count_sample(work, &item));
    }
    vec_sort(&work->items, compare_items);
    return NULL;
}
