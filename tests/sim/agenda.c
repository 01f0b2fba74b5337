#include "agenda.h"

#include "must.h"

static bool comes_before(const struct timer *a, const struct timer *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

void agenda_add(struct agenda *agenda, struct timer timer)
{
    timer.arrival = agenda->arrivals++;
    must(vec_push(&agenda->heap, timer));
    struct timer *heap = agenda->heap.items;
    size_t at = agenda->heap.count - 1;
    for (; at && comes_before(&timer, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = timer;
}

bool agenda_take(struct agenda *agenda, int64_t until, struct timer *timer)
{
    struct timer *heap = agenda->heap.items;
    if (!agenda->heap.count || heap[0].time > until)
        return false;
    *timer = heap[0];
    size_t count = --agenda->heap.count, at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return true;
}
