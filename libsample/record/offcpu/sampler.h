/* Samples a blocked thread through /proc, without waking it. Both engines use this. */
#pragma once

#include "wait_decoder.h"

#include "libsample/record/os/procfs.h"
#include "libsample/record/python/reader.h"
#include "libsample/record/syscalls/resources.h"

/* The quick part of a sample, which any thread can take with a reader of its own. */
struct wait_reader {
    uint32_t metric;
    uint8_t *buffer; /* the stack copy, which the event borrows */
    size_t buffer_size;
    struct futexes futexes;
    struct open_position {
        uint32_t tid; /* 0 in a free slot */
        int fd;
    } positions[4];
    struct operands operands; /* of the latest sample */
    large_set_table large_sets;
    struct python_reader python;
};

struct offcpu_sampler {
    struct recorder *recorder;
    struct wait_reader reader;
    struct resource_namer namer;
    bool was_denied;
};

/* A blocked thread's registers. /proc shows only `pc` and `sp`. */
struct wait_position {
    uint64_t pc, sp, fp, link;
};

MUST_USE sp_error *wait_reader_start(struct wait_reader *reader, struct recorder *recorder);
/* Fills in an event about a thread: its stack, if readable, and what it awaits. False if the thread
 * is not blocked. The sample is valid only if the thread has not run by the event's `time`. */
bool wait_read(struct wait_reader *reader, struct event *event);
/* Sets its state from the thread's status. If that is NULL or shows the wait to be over, a wait for
 * a file or a page is taken to be uninterruptible. */
void wait_set_state(struct event *event, const struct operands *operands,
                    const struct task_status *status);
void wait_reader_free(struct wait_reader *reader);

MUST_USE sp_error *offcpu_sampler_start(struct offcpu_sampler *sampler, struct recorder *recorder);
/* Completes such an event with the slow part. It borrows `labels`, whose contents are replaced. */
MUST_USE sp_error *offcpu_describe(struct offcpu_sampler *sampler, const struct operands *operands,
                                   struct event *event, struct text *labels);
/* A child or a pipe's peer is often sampled before its exec, so a wait that names a process is
 * described again as it grows. Returns the tick for that, or 0, after offcpu_describe(). */
int64_t tick_to_rename(const struct offcpu_sampler *sampler, int64_t first_tick, int64_t tick);
MUST_USE sp_error *offcpu_sampler_stop(const struct offcpu_sampler *sampler);
void offcpu_sampler_free(struct offcpu_sampler *sampler);

struct wait_position wait_position_of(const struct registers *registers);
/* Adds `fp` and `link` to a sample's registers; false if its `pc` or `sp` differs. */
bool wait_position_complete(const struct wait_position *position, struct registers *registers);
