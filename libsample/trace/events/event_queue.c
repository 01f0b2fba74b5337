#include "event_queue.h"

static bool comes_before(const struct queued_event *a, const struct queued_event *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

sp_error *event_queue_push(struct event_queue *queue, const struct event *event)
{
    struct event *copy = event_copy(event);
    return copy ? event_queue_push_owned(queue, copy) : error_memory();
}

sp_error *event_queue_push_owned(struct event_queue *queue, struct event *event)
{
    SCOPED_MEMORY struct event *owned = event;
    TRY(vec_reserve(&queue->heap, queue->heap.count + 1));
    struct queued_event added = {event->time, queue->arrivals++, TAKE(owned)},
                        *heap = queue->heap.items;
    queue->bytes += event_size(event);
    size_t at = queue->heap.count++;
    for (; at && comes_before(&added, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
    return NULL;
}

struct event *event_queue_pop(struct event_queue *queue, uint64_t until)
{
    struct queued_event *heap = queue->heap.items;
    if (!queue->heap.count || heap[0].time > until)
        return NULL;
    struct event *earliest = heap[0].event;
    queue->bytes -= event_size(earliest);
    size_t count = --queue->heap.count, at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return earliest;
}

void event_queue_free(struct event_queue *queue)
{
    vec_each (queued, &queue->heap)
        free(queued->event);
    vec_free(&queue->heap);
}
