#include "event.h"

#include "libsample/base/text.h"

size_t event_size(const struct event *event)
{
    return sizeof *event + event->chain.size + event->stack.size + event->text.size +
           event->interpreted.size;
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
    uint8_t *next = move_bytes(&copy->chain, (uint8_t *)(copy + 1));
    next = move_bytes(&copy->stack, next);
    move_bytes(&copy->text, move_bytes(&copy->interpreted, next));
    return copy;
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
