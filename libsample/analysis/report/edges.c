#include "edges.h"

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return 8 * COMPARE(a->caller, b->caller) + 4 * COMPARE(llabs(b->value), llabs(a->value)) +
           2 * COMPARE(a->callee, b->callee) + COMPARE(a->line, b->line);
}

sp_error *edges_build_for(const struct stacks *stacks, uint32_t row, edge_vec *edges,
                          bool *counts_calls)
{
    SCOPED(interner_free) struct interner keys = {0};
    SCOPED_MEMORY id_vec frames = {0};
    size_t calls_metric = metric_named(stacks->profile, "calls");
    *counts_calls = calls_metric != SIZE_MAX;
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        int64_t value = sample.values[stacks->metric],
                calls = *counts_calls ? sample.values[calls_metric] : 0;
        TRY(stacks_expand(stacks, &sample, &frames));
        /* Calls are charged to the innermost function that is not inlined. */
        size_t called = stacks->first_frame.items[sample.stack[0] + 1] -
                        stacks->first_frame.items[sample.stack[0]];
        for (size_t at = 1; at < frames.count; at++) {
            const struct frame *caller = &stacks->frames.items[frames.items[at]];
            uint32_t callee = stacks->frames.items[frames.items[at - 1]].row, id;
            if ((!value && (!calls || at != called)) ||
                (row != NO_ID && row != callee && row != caller->row))
                continue;
            uint64_t key[] = {id_pair(caller->row, callee), (uintptr_t)caller->file,
                              (uint64_t)caller->line};
            TRY(intern(&keys, key, sizeof key, &id));
            if (id == edges->count)
                TRY(vec_push(edges, (struct edge){.caller = caller->row,
                                                  .callee = callee,
                                                  .file = caller->file,
                                                  .line = caller->line}));
            struct edge *edge = &edges->items[id];
            edge->value += edge->last_sample == i + 1 ? 0 : value;
            edge->calls += at == called ? calls : 0;
            edge->last_sample = i + 1;
        }
    }
    vec_sort(edges, compare_edges);
    return NULL;
}
