#include "work.h"

void work_free(struct work *work)
{
    vec_free(&work->items);
    interner_free(&work->names);
    interner_free(&work->routes);
    vec_free(&work->route_of_stack);
    vec_free(&work->functions);
    int_map_free(&work->sample_counts);
    vec_free(&work->main_routes);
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

sp_error *work_route_of(struct work *work, uint32_t stack, uint32_t *route)
{
    const struct stack_table *stacks = work->ledger->books.stacks;
    while (work->route_of_stack.count <= stack)
        TRY(vec_push(&work->route_of_stack, NO_ID));
    *route = work->route_of_stack.items[stack];
    if (*route != NO_ID)
        return NULL;
    struct site_list sites = stack_sites(stacks, stack);
    work->functions.count = 0;
    for (size_t i = 0; i < sites.depth; i++)
        if (stacks->sites->list.items[sites.ids[i]])
            TRY(add_functions(work, stacks->sites->list.items[sites.ids[i]]));
    TRY(intern(&work->routes, work->functions.items, work->functions.count * sizeof(uint32_t),
               route));
    work->route_of_stack.items[stack] = *route;
    return NULL;
}

uint32_t work_sample_count(const struct work *work, uint32_t life, uint32_t route)
{
    uint32_t count = int_map_get(&work->sample_counts, id_pair(life, route));
    return count == NO_ID ? 0 : count;
}

bool work_is_shared(const struct work *work, uint32_t life, uint32_t other)
{
    return work_sample_count(work, life, work->main_routes.items[other]) > 0;
}

static sp_error *count_sample(struct work *work, const struct work_item *item)
{
    uint32_t route, *main = &work->main_routes.items[item->life];
    TRY(work_route_of(work, work_key(work, item).stack, &route));
    uint32_t count = work_sample_count(work, item->life, route) + 1;
    if (!route_functions(work, route).count)
        return NULL;
    *main = count > work_sample_count(work, item->life, *main) ? route : *main;
    return int_map_put(&work->sample_counts, id_pair(item->life, route), count);
}

static sp_error *find_tid(const struct label_sets *label_sets, uint32_t set, struct int_map *tids,
                          uint32_t *tid)
{
    *tid = int_map_get(tids, set);
    if (*tid != NO_ID)
        return NULL;
    SCOPED_MEMORY label_vec labels = {0};
    TRY(label_sets_list(label_sets, set, &labels));
    *tid = 0;
    vec_each (label, &labels)
        *tid = equal(label->key, "tid") ? (uint32_t)label->number : *tid;
    return int_map_put(tids, set, *tid);
}

static int compare_items(const void *left, const void *right)
{
    const struct work_item *a = left, *b = right;
    return 2 * COMPARE(a->time, b->time) + COMPARE(a->tally, b->tally);
}

sp_error *work_gather(struct work *work, const struct history *history,
                      const struct label_sets *label_sets, int64_t start, int64_t end)
{
    const struct books *books = &work->ledger->books;
    SCOPED(int_map_free) struct int_map tids = {0};
    TRY(symbolizer_catch_up(books->stacks->sites->symbolizer));
    TRY(ids_reset(&work->main_routes, history->lives.count));
    vec_each (moment, &work->ledger->tallies.log.moments) {
        struct work_item item = {.weight = moment->weight * NS_PER_US,
                                 .ended_at = (moment->start_us + moment->duration_us) * NS_PER_US,
                                 .tally = (uint32_t)moment->sample};
        struct aggregate_key key = work_key(work, &item);
        item.runs = key.metric == books->sampled_metric;
        item.time = item.ended_at - (item.runs ? 0 : moment->duration_us * NS_PER_US / 2);
        if (item.time < start || item.time >= end ||
            (!item.runs && (key.metric != books->wall_metric || key.state != STATE_RUNNABLE)))
            continue;
        uint32_t tid;
        TRY(find_tid(label_sets, key.thread_labels, &tids, &tid));
        item.life = history_life_at(history, tid, item.time);
        if (item.life == NO_ID)
            continue;
        TRY(vec_push(&work->items, item));
        if (item.runs)
            TRY(count_sample(work, &item));
    }
    vec_sort(&work->items, compare_items);
    return NULL;
}
