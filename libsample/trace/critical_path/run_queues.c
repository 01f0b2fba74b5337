#include "run_queues.h"

typedef VEC(struct cpu_slice) slice_vec;

struct queues {
    VEC(slice_vec) by_cpu; /* excluding bystanders' slices */
    span_vec spans;
};

static void queues_free(struct queues *queues)
{
    vec_each (slices, &queues->by_cpu)
        vec_free(slices);
    vec_free(&queues->by_cpu);
    vec_free(&queues->spans);
}

/* Moves the part of a span before `time` to the output, with the other fields of `model`. */
static sp_error *split_off(struct queues *queues, struct path_span *span, int64_t time,
                           struct path_span model)
{
    model.from = span->from;
    model.to = span->from = MAX(MIN(time, span->to), span->from);
    return model.from < model.to ? vec_push(&queues->spans, model) : NULL;
}

/* The span's thread waits for a CPU from `from` until its slice `next`. */
static sp_error *follow_queue(struct queues *queues, struct path_span *span, int64_t from,
                              const struct cpu_slice *next)
{
    if (next->cpu >= queues->by_cpu.count)
        return NULL;
    const slice_vec *others = &queues->by_cpu.items[next->cpu];
    int64_t to = MIN(next->start, span->to);
    for (const struct cpu_slice *other = vec_floor(others, start, (uint64_t)from) ?: others->items;
         other && other <= vec_last(others) && other->start < to; other++) {
        if (other->thread == span->thread || other->end <= from)
            continue;
        TRY(split_off(queues, span, MAX(other->start, from), *span));
        TRY(split_off(
            queues, span, MIN(other->end, to),
            (struct path_span){.thread = other->thread, .basis = span->basis, .is_detour = true}));
    }
    return NULL;
}

static sp_error *split_span(struct queues *queues, const struct thread_history *thread,
                            struct path_span span)
{
    size_t next = vec_upper_bound(&thread->slices, start, (uint64_t)span.from);
    for (; (!span.wait || span.is_woken) && next < thread->slices.count; next++) {
        int64_t from = next ? MAX(thread->slices.items[next - 1].end, span.from) : span.from;
        if (from >= span.to)
            break;
        TRY(follow_queue(queues, &span, from, &thread->slices.items[next]));
    }
    return split_off(queues, &span, span.to, span);
}

sp_error *run_queues_follow(struct path *path, const struct history *history)
{
    SCOPED(queues_free) struct queues queues = {0};
    for (size_t id = 0; id < history->threads.count; id++)
        if (!path->roles.items[id].is_bystander)
            vec_each (slice, &history->threads.items[id].slices) {
                TRY(vec_extend_to(&queues.by_cpu, slice->cpu + (size_t)1));
                TRY(vec_push(&queues.by_cpu.items[slice->cpu], *slice));
            }
    vec_each (slices, &queues.by_cpu)
        vec_sort(slices, compare_leading_u64);
    vec_each (span, &path->spans)
        TRY(split_span(&queues, &history->threads.items[span->thread], *span));
    span_vec whole = path->spans;
    path->spans = queues.spans;
    queues.spans = whole;
    return NULL;
}
