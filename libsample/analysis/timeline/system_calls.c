#include "system_calls.h"

#include "lanes.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/resources.h"

struct search {
    const struct stacks *stacks;
    struct system_calls *calls;
    struct ownership ownership;
    struct interner call_ids, site_keys;
    VEC(struct resource_set) resources; /* by call */
    id_vec call_of_sample, site_indices, frames;
    size_t waits_metric;
};

static void search_free(struct search *search)
{
    ownership_free(&search->ownership);
    interner_free(&search->call_ids);
    interner_free(&search->site_keys);
    vec_each (set, &search->resources)
        resource_set_free(set);
    vec_free(&search->resources);
    vec_free(&search->call_of_sample);
    vec_free(&search->site_indices);
    vec_free(&search->frames);
}

void system_calls_free(struct system_calls *calls)
{
    vec_each (call, &calls->list)
        vec_free(&call->sites);
    vec_free(&calls->list);
    interner_free(&calls->strings);
}

static bool is_blocked(const struct stacks *stacks, uint32_t index)
{
    const char *state = state_of_sample(stacks, index);
    return equal(state, "sleeping") || equal(state, "disk");
}

static sp_error *note_unplaced(struct search *search, uint32_t index)
{
    const struct stacks *stacks = search->stacks;
    TRY(expand_sample(stacks, index, &search->frames));
    const struct row *leaf = &stacks->rows.items[stacks->frames.items[*search->frames.items].row];
    if (owner_of_row(&search->ownership, leaf) == OWNER_KERNEL || is_blocked(stacks, index))
        search->calls->unplaced += stacks_value(stacks, index);
    return NULL;
}

static sp_error *find_call(struct search *search, uint32_t index)
{
    const struct stacks *stacks = search->stacks;
    const char *name = stacks_label(stacks, index, LABEL_SYSCALL).text,
               *resource = stacks_label(stacks, index, LABEL_RESOURCE).text;
    uint32_t *id = &search->call_of_sample.items[index];
    if (!*name)
        return note_unplaced(search, index);
    TRY(intern_string(&search->call_ids, name, id));
    if (*id == search->calls->list.count) {
        TRY(vec_push(&search->calls->list, (struct call_total){.name = name}));
        TRY(vec_extend_to(&search->resources, *id + 1));
    }
    return *resource ? resource_set_add(&search->resources.items[*id], resource,
                                        (double)stacks_value(stacks, index))
                     : NULL;
}

static void add_cost(const struct search *search, uint32_t index, struct call_cost *cost)
{
    const struct stacks *stacks = search->stacks;
    sp_sample sample = stacks_sample(stacks, index);
    int64_t value = sample.values[stacks->metric];
    cost->total += value;
    cost->cpu += is_waiting(stacks, index) ? 0 : value;
    cost->blocked += is_blocked(stacks, index) ? value : 0;
    cost->waits += search->waits_metric == SIZE_MAX ? 0 : sample.values[search->waits_metric];
    cost->variance += stacks_variance(stacks, &sample);
}

static sp_error *add_sample(struct search *search, uint32_t index, uint32_t id)
{
    const struct stacks *stacks = search->stacks;
    struct call_total *call = &search->calls->list.items[id];
    const char *resource = stacks_label(stacks, index, LABEL_RESOURCE).text;
    TRY(intern_copy(&search->calls->strings,
                    *resource ? resource_set_folded(&search->resources.items[id], resource) : "",
                    &resource));
    TRY(expand_sample(stacks, index, &search->frames));
    const struct frame *frame =
        &stacks->frames.items[representative_frame(&search->ownership, stacks, &search->frames)];
    uint64_t key[] = {id_pair(id, frame->row), (uintptr_t)resource, (uintptr_t)frame->file,
                      (uint64_t)frame->line};
    uint32_t site;
    TRY(intern(&search->site_keys, key, sizeof key, &site));
    if (site == search->site_indices.count) {
        TRY(vec_push(&search->site_indices, (uint32_t)call->sites.count));
        TRY(vec_push(&call->sites, (struct call_site){resource, &stacks->rows.items[frame->row],
                                                      frame->file, .line = frame->line}));
    }
    add_cost(search, index, &call->cost);
    add_cost(search, index, &call->sites.items[search->site_indices.items[site]].cost);
    return NULL;
}

static int compare_sites(const void *left, const void *right)
{
    const struct call_site *a = left, *b = right;
    return COMPARE(llabs(b->cost.total), llabs(a->cost.total))
               ?: strcmp(a->resource, b->resource)
               ?: strcmp(a->row->name, b->row->name)
               ?: COMPARE(a->line, b->line);
}

static int compare_calls(const void *left, const void *right)
{
    const struct call_total *a = left, *b = right;
    return COMPARE(llabs(b->cost.total), llabs(a->cost.total)) ?: strcmp(a->name, b->name);
}

sp_error *system_calls_query(const struct stacks *stacks, const bool *is_omitted, size_t limit,
                             struct system_calls *calls)
{
    SCOPED(search_free)
    struct search search = {stacks, calls,
                            .waits_metric = stacks->kind == METRIC_KIND_WALL
                                                ? metric_named(stacks->profile, METRIC_WAITS)
                                                : SIZE_MAX};
    TRY(ownership_of(stacks->profile, &search.ownership));
    TRY(ids_reset(&search.call_of_sample, stacks->sample_count));
    for (uint32_t i = 0; i < stacks->sample_count; i++)
        if (stacks_value(stacks, i) && !(is_omitted && is_omitted[i]))
            TRY(find_call(&search, i));
    vec_each (set, &search.resources)
        TRY(resource_set_fold(set, limit ?: SIZE_MAX));
    for (uint32_t i = 0; i < stacks->sample_count; i++)
        if (search.call_of_sample.items[i] != NO_ID)
            TRY(add_sample(&search, i, search.call_of_sample.items[i]));
    vec_each (call, &calls->list)
        vec_sort(&call->sites, compare_sites);
    vec_sort(&calls->list, compare_calls);
    return NULL;
}
