/* The recorder's side of the shared memory (protocol.h): it posts each sound message as an event.
 */
#pragma once

#include "protocol.h"

#include "libsample/record/recorder.h"

struct ring_reader {
    struct heap_control *control;
    struct heap_rings *rings;
    int control_fd, rings_fd;
    uint64_t tails[RING_COUNT]; /* ahead of the published ones */
    uint64_t damaged;           /* the number of times that a ring held nonsense */
    uint64_t requests;          /* messages with flags that have been posted */
    int64_t started_at;
};

/* Leaves the control page's settings to the caller. Close it even if this fails. */
MUST_USE sp_error *ring_reader_open(struct ring_reader *reader);
void ring_reader_close(struct ring_reader *reader);

/*
 * Posts those up to `now` as EVENT_HEAP_MESSAGE, with a private copy in `stack`. Its size and
 * checksum are right, and the event's time is possible; nothing else is checked yet.
 */
MUST_USE sp_error *ring_reader_read(struct ring_reader *reader, struct recorder *recorder,
                                    int64_t now, uint64_t *bytes);
/* Gives the room back, and so lets the senders of requests go on. */
void ring_reader_publish(struct ring_reader *reader);
/* For a process that has ended, perhaps in the middle of a message. */
void ring_reader_unlock(struct ring_reader *reader, uint64_t token);
/* The messages that senders had to give up. A count that was written over adds to `damaged`. */
uint64_t ring_reader_dropped(struct ring_reader *reader);
