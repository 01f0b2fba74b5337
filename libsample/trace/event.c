#include "event.h"

#include "libsample/base/text.h"

size_t event_size(const struct event *event)
{
    return sizeof *event + event->chain.size + event->stack.size + event->text.size;
}

static uint8_t *move_bytes(struct bytes *bytes, uint8_t *to)
{
    if (bytes->size)
        bytes->data = memcpy(to, bytes->data, bytes->size);
    return to + bytes->size;
}

struct event *event_copy(const struct event *event)
{
    struct event *copy = malloc(event_size(event));
    if (!copy)
        return NULL;
    *copy = *event;
    move_bytes(&copy->text,
               move_bytes(&copy->stack, move_bytes(&copy->chain, (uint8_t *)(copy + 1))));
    return copy;
}

static bool comes_before(const struct queued_event *a, const struct queued_event *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

sp_error *event_queue_push(struct event_queue *queue, const struct event *event)
{
    TRY(vec_reserve(&queue->heap, queue->heap.count + 1));
    struct queued_event added = {event->time, queue->arrivals++, event_copy(event)},
                        *heap = queue->heap.items;
    TRY(allocated(added.event));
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

/* START-END ACCESS OFFSET DEVICE INODE PATH */
bool event_from_maps_line(const char *line, struct event *event)
{
    struct map_event map = {0};
    uint64_t end;
    line = skip_blanks(line);
    if (!parse_hex(&line, &map.start) || *line++ != '-' || !parse_hex(&line, &end) ||
        end <= map.start)
        return false;
    line = skip_blanks(line);
    if (strcspn(line, " ") != 4 || line[2] != 'x')
        return false;
    line = skip_blanks(line + 4);
    if (!parse_hex(&line, &map.offset))
        return false;
    line = skip_blanks(strchrnul(skip_blanks(line), ' '));
    if (!parse_decimal(&line, &map.inode))
        return false;
    map.size = end - map.start;
    event->kind = EVENT_MAP;
    event->map = map;
    event->text = event_text(skip_blanks(line));
    return true;
}
