/* From a message of the preloaded library to the event that it stands for. */
#pragma once

#include "senders.h"

struct decoder {
    struct recorder *recorder;
    const struct heap_control *control;
    struct senders senders;
    uint64_t served;       /* messages with flags */
    uint64_t invalid;      /* messages with values that the library never sends */
    uint64_t unidentified; /* messages of no known process */
    uint64_t blind_spots;
    double total_bytes; /* that all allocations so far may stand for */
};

/* Changes an EVENT_HEAP_MESSAGE in place, to EVENT_NONE if nothing is to be passed on. */
MUST_USE sp_error *decode_message(struct decoder *decoder, struct event *event);
