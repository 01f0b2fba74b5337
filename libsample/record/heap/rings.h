/* The recorder's side of the shared memory (protocol.h). Posts each valid message as an event. */
#pragma once

#include "protocol.h"

#include "libsample/record/recorder.h"

struct ring_reader {
    struct heap_control *control;
    struct heap_rings *rings;
    int control_fd, rings_fd;
    uint64_t tails[RING_COUNT]; /* ahead of the published ones */
    uint64_t damaged;           /* how often a ring's contents were invalid */
    uint64_t requests;          /* messages with flags that have been posted */
    int64_t started_at;
};

/* The caller fills in the control page's settings. Close the reader even if this fails. */
MUST_USE sp_error *ring_reader_open(struct ring_reader *reader);
void ring_reader_close(struct ring_reader *reader);

/* Posts the messages up to `now` as EVENT_HEAP_MESSAGE, each with a private copy in `stack`. Only
 * the size, checksum and time have been validated. Adds the amount read to *bytes. */
MUST_USE sp_error *ring_reader_read(struct ring_reader *reader, struct recorder *recorder,
                                    int64_t now, uint64_t *bytes);
/* Releases the space that was read, which also resumes clients waiting on requests. */
void ring_reader_publish(struct ring_reader *reader);
/* Unlocks the rings of a process that has exited, possibly in the middle of a message. */
void ring_reader_unlock(struct ring_reader *reader, uint64_t token);
/* The number of messages that clients dropped. A corrupted count increments `damaged` instead. */
uint64_t ring_reader_dropped(struct ring_reader *reader);
