/* Sampling a thread that is off the CPU, through /proc, without waking it. Both engines use it. */
#pragma once

#include "channel.h"

#define WALL_METRIC 2 /* after samples and cpu */

struct wait_sampler {
    struct channel *channel;
    uint8_t *buffer;
    size_t buffer_size;
    int64_t denied; /* atomic: looks that the kernel refused */
};

/* One thread's current wait. While it lasts, further ticks only add to it. */
struct wait {
    uint32_t pid, tid;
    bool has_stack;
    uint8_t state, source;
    int64_t count, weight; /* not sent yet */
    int64_t runnable_ns;   /* time known to have been spent waiting for a CPU, not sent yet */
};

enum wait_look {
    LOOK_BLOCKED,
    LOOK_AWAKE, /* running, or waiting for a CPU; nothing was recorded */
};

/* Records one tick of a thread that is believed to be blocked. */
MUST_USE sp_error *wait_sample(struct wait_sampler *sampler, struct wait *wait, int64_t weight,
                               enum wait_look *look);
/* Records one tick of a thread that has been woken but is not on a CPU yet. */
MUST_USE sp_error *wait_sample_woken(struct wait_sampler *sampler, struct wait *wait,
                                     int64_t weight);
/* Sends what has built up. */
MUST_USE sp_error *wait_flush(struct wait_sampler *sampler, struct wait *wait);
/* The thread has run, so its next wait may be somewhere else. */
MUST_USE sp_error *wait_end(struct wait_sampler *sampler, struct wait *wait);
MUST_USE sp_error *send_total(struct channel *channel, const struct wait *wait,
                              enum account account, int64_t value);
