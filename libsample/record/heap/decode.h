/* Validates a message from the preloaded library and converts it to an event. */
#pragma once

#include "clients.h"

#include "libsample/record/python/reader.h"

struct decoder {
    struct recorder *recorder;
    struct heap_control *control;
    struct clients clients;
    struct python_reader python;
    uint64_t served;       /* messages with flags */
    uint64_t invalid;      /* messages with values that the library never sends */
    uint64_t unidentified; /* allocations from no known process */
    uint64_t blind_spots;
    double total_bytes; /* an upper bound on the weight of all allocations so far */
};

/* Converts an EVENT_HEAP_MESSAGE in place. The result is EVENT_NONE if it is to be dropped. */
MUST_USE sp_error *decode_message(struct decoder *decoder, struct event *event);
