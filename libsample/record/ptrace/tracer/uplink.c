#include "uplink.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Each batch wakes the recorder, which costs as much as a few samples. */
#define BATCH_NS (20 * NS_PER_MS)
/* The first fits a socket's default buffer. Beyond the second, the recorder has stood still. */
enum { BATCH_BYTES = 160 << 10, LARGEST_BACKLOG = 64 << 20 };

bool uplink_read(void *data, size_t size)
{
    return !size || recv(TRACER_LINK_FD, data, size, MSG_WAITALL) == (ssize_t)size;
}

static void write_out(struct uplink *uplink, int flags)
{
    byte_vec *outbox = &uplink->outbox;
    ssize_t sent = uplink->is_closed
                       ? 0
                       : send(TRACER_LINK_FD, outbox->items, outbox->count, MSG_NOSIGNAL | flags);
    uplink->is_closed |= sent < 0 && errno != EAGAIN && errno != EINTR;
    link_consume(outbox, uplink->is_closed ? outbox->count : (size_t)MAX(sent, 0));
    uplink->is_blocked = outbox->count > 0;
}

/* A mapped file must be opened, and its command line read, before they are gone. */
static sp_error *pack_queue(struct uplink *uplink, struct recorder *recorder, bool *is_urgent)
{
    for (;;) {
        SCOPED_MEMORY struct event *event = event_queue_pop(&recorder->queue, UINT64_MAX);
        if (!event)
            return NULL;
        *is_urgent |= event->kind == EVENT_MAP || event->kind == EVENT_NOTE;
        TRY(link_pack(&uplink->outbox, event));
    }
}

static sp_error *pack_clock(struct uplink *uplink)
{
    uplink->flushed_at = monotonic_ns();
    return link_pack(&uplink->outbox,
                     &(struct event){.kind = EVENT_CLOCK, .time = (uint64_t)uplink->flushed_at});
}

sp_error *uplink_send(struct uplink *uplink, struct recorder *recorder)
{
    /* Waking up for a batch costs more than sending it a little early. */
    bool is_due = monotonic_ns() >= uplink_deadline(uplink) - BATCH_NS / 4;
    TRY(pack_queue(uplink, recorder, &is_due));
    is_due |= uplink->outbox.count >= BATCH_BYTES && !uplink->is_blocked;
    if (is_due)
        TRY(pack_clock(uplink));
    if (is_due || uplink->is_blocked)
        write_out(uplink, MSG_DONTWAIT);
    return NULL;
}

int64_t uplink_deadline(const struct uplink *uplink)
{
    return uplink->is_closed || uplink->is_blocked ? INT64_MAX : uplink->flushed_at + BATCH_NS;
}

bool uplink_is_far_behind(const struct uplink *uplink)
{
    return uplink->outbox.count > LARGEST_BACKLOG;
}

sp_error *uplink_answer(struct uplink *uplink, struct recorder *recorder, const sp_error *error)
{
    struct event answer = {.kind = EVENT_END, .pid = (uint32_t)getpid()};
    if (error)
        answer.text = event_text(sp_error_message(error));
    TRY(pack_queue(uplink, recorder, &(bool){false}));
    TRY(pack_clock(uplink));
    TRY(link_pack(&uplink->outbox, &answer));
    write_out(uplink, MSG_DONTWAIT);
    return NULL;
}

void uplink_drain(struct uplink *uplink)
{
    while (uplink->outbox.count)
        write_out(uplink, 0);
}
