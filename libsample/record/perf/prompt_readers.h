/*
 * Reads what the kernel's sample lacks, before the thread moves on: an interpreter's frames, and
 * the red zone below the stack pointer.
 *
 * Each CPU has a *prompt reader* thread, with a short slice. A sample signals the reader of its own
 * CPU, which therefore preempts the sampled thread on its way out of the timer interrupt. The
 * signal is switched on per counter with O_ASYNC, so a recording that needs no readers pays
 * nothing.
 *
 * The scheduler may let the thread run on, or move it. So a read is used only if:
 *
 * - the reader had the CPU about as soon after the sample as it does at its quickest;
 * - the kernel's count of the thread's time slices is the same before and after the read; and
 * - the top of the thread's stack then still equals the sample's copy.
 *
 * A reader only peeks at the ring. Its result joins the sample in prompt_readers_complete().
 */
#pragma once

#include "stream.h"

#include "libsample/record/python/reader.h"

enum { REDUNDANT_COUNTERS = 64, OPEN_SCHEDSTATS = 8 };

struct prompt_reader {
    struct prompt_readers *all;
    struct ring ring;
    pthread_t thread;
    bool is_started;

    /* Owned by the reader: */
    struct python_reader python;
    int64_t quick_delay_ns;
    uint8_t *joined; /* a record that wraps around the ring */
    struct open_schedstat {
        uint32_t tid; /* 0 in a free slot */
        int fd;
    } schedstats[OPEN_SCHEDSTATS];

    /* Atomic: */
    pid_t tid;           /* 0 until it can take signals; -1 if it cannot have its CPU */
    uint64_t done_until; /* the ring's position up to which it has delivered all its reads */
    uint64_t redundant[REDUNDANT_COUNTERS]; /* by id: counters whose samples are dropped */
};

/* Zero-initialize, and set `samples`. */
struct prompt_readers {
    struct stream *samples;
    struct prompt_reader *by_cpu; /* NULL until they are first needed */
    bool are_signalled;
    int full_signal; /* an eventfd, in this slot of the recorder's `watched` */
    size_t full_slot;
    struct event_queue reads;
    /* Atomic: */
    bool read_red_zone, must_end;
    struct saved_event *ready;
};

/* Starts the readers, and switches their signals on or off, as the recording needs. */
MUST_USE sp_error *prompt_readers_adjust(struct prompt_readers *readers);
void prompt_readers_note_dropped(struct prompt_readers *readers, const struct event *sample);
/* Call after the stream was collected. Holds back the samples that are still being read. */
MUST_USE sp_error *prompt_readers_collect(struct prompt_readers *readers, int64_t now);
/* Marks a sample that lacks its read; or posts it again with its read, and drops this one. */
MUST_USE sp_error *prompt_readers_complete(struct prompt_readers *readers, struct event *sample);
void prompt_readers_stop(struct prompt_readers *readers);
void prompt_readers_free(struct prompt_readers *readers);
