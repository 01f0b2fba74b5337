#include "protocol.h"

sp_error *protocol_pack(byte_vec *outbox, const struct event *event)
{
    TRY(vec_append(outbox, event, sizeof *event));
    TRY(vec_append(outbox, event->chain.data, event->chain.size));
    TRY(vec_append(outbox, event->stack.data, event->stack.size));
    TRY(vec_append(outbox, event->interpreted.data, event->interpreted.size));
    return vec_append(outbox, event->text.data, event->text.size);
}

bool protocol_unpack(struct bytes *bytes, struct event *event)
{
    if (bytes->size < sizeof *event)
        return false;
    struct cursor in = cursor_over(*bytes, HOST_BIG_ENDIAN);
    memcpy(event, bytes->data, sizeof *event);
    cursor_take(&in, sizeof *event);
    event->chain = cursor_take(&in, event->chain.size);
    event->stack = cursor_take(&in, event->stack.size);
    event->interpreted = cursor_take(&in, event->interpreted.size);
    event->text = cursor_take(&in, event->text.size);
    if (!in.failed)
        *bytes = (struct bytes){in.at, in.left};
    return !in.failed;
}

void protocol_consume(byte_vec *box, size_t size)
{
    box->count -= size;
    if (box->count && size)
        memmove(box->items, box->items + size, box->count);
}
