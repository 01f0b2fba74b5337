#include "timer_queue.h"

#include "must.h"

static bool comes_before(const struct timer *a, const struct timer *b)
{
    return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

void timers_push(struct timer_queue *queue, struct timer timer)
{
    timer.sequence = queue->next_sequence++;
    must(vec_push(&queue->heap, timer));
    struct timer *heap = queue->heap.items;
    size_t at = queue->heap.count - 1;
    for (; at && comes_before(&timer, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = timer;
}

bool timers_pop(struct timer_queue *queue, int64_t until, struct timer *timer)
{
    struct timer *heap = queue->heap.items;
    if (!queue->heap.count || heap[0].time > until)
        return false;
    *timer = heap[0];
    size_t count = --queue->heap.count, at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return true;
}
