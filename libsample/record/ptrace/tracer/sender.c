#include "sender.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Each batch wakes the recorder, which costs as much as a few samples. */
#define BATCH_NS (20 * NS_PER_MS)
/* A batch fits a socket's default buffer. A larger backlog means that the recorder has stalled. */
enum { BATCH_BYTES = 160 << 10, MAX_BACKLOG_BYTES = 64 << 20 };

bool read_from_recorder(void *data, size_t size)
{
    return !size || recv(TRACER_SOCKET_FD, data, size, MSG_WAITALL) == (ssize_t)size;
}

static void write_out(struct sender *sender, int flags)
{
    byte_vec *outbox = &sender->outbox;
    ssize_t sent = sender->is_closed
                       ? 0
                       : send(TRACER_SOCKET_FD, outbox->items, outbox->count, MSG_NOSIGNAL | flags);
    sender->is_closed |= sent < 0 && errno != EAGAIN && errno != EINTR;
    protocol_consume(outbox, sender->is_closed ? outbox->count : (size_t)MAX(sent, 0));
    sender->is_blocked = outbox->count > 0;
}

/* Mappings are urgent: the file and the command line must be read before they disappear. */
static sp_error *pack_queue(struct sender *sender, struct recorder *recorder, bool *is_urgent)
{
    for (;;) {
        SCOPED_MEMORY struct event *event = event_queue_pop(&recorder->queue, UINT64_MAX);
        if (!event)
            return NULL;
        *is_urgent |=
            event->kind == EVENT_MAP || event->kind == EVENT_WARNING || event->kind == EVENT_HELD;
        TRY(protocol_pack(&sender->outbox, event));
    }
}

static sp_error *pack_clock(struct sender *sender)
{
    sender->flushed_at = monotonic_ns();
    return protocol_pack(&sender->outbox, &(struct event){.kind = EVENT_CLOCK,
                                                          .time = (uint64_t)sender->flushed_at});
}

sp_error *sender_send(struct sender *sender, struct recorder *recorder)
{
    /* Waking up for a batch costs more than sending it a little early. */
    bool is_due = monotonic_ns() >= sender_deadline(sender) - BATCH_NS / 4;
    TRY(pack_queue(sender, recorder, &is_due));
    is_due |= sender->outbox.count >= BATCH_BYTES && !sender->is_blocked;
    if (is_due)
        TRY(pack_clock(sender));
    if (is_due || sender->is_blocked)
        write_out(sender, MSG_DONTWAIT);
    return NULL;
}

int64_t sender_deadline(const struct sender *sender)
{
    return sender->is_closed || sender->is_blocked ? INT64_MAX : sender->flushed_at + BATCH_NS;
}

bool sender_is_far_behind(const struct sender *sender)
{
    return sender->outbox.count > MAX_BACKLOG_BYTES;
}

sp_error *sender_reply(struct sender *sender, struct recorder *recorder, const sp_error *error)
{
    struct event reply = {.kind = EVENT_END, .pid = (uint32_t)getpid()};
    if (error)
        reply.text = event_text(sp_error_message(error));
    TRY(pack_queue(sender, recorder, &(bool){false}));
    TRY(pack_clock(sender));
    TRY(protocol_pack(&sender->outbox, &reply));
    write_out(sender, MSG_DONTWAIT);
    return NULL;
}

void sender_drain(struct sender *sender)
{
    while (sender->outbox.count)
        write_out(sender, 0);
}
