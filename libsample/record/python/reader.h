/*
 * Reads a thread's Python frames from outside its process. Nothing is run or written there.
 *
 *   layouts.h    what differs between versions
 *   detection.h  recognizes CPython in a file; pythons.h, in a recorded process
 *   reader.h     finds the thread's state, and its part in the GIL
 *   frames.h     follows the state's frames; objects.h decodes their names and lines
 *   memory.h     batches the reads
 *
 * The caller must show that the thread stood still from its sample until the read ended. It is then
 * stopped by the tracer, blocked, waiting for the heap recorder, or preempted by a prompt reader
 * (perf/prompt_readers.h). Other threads cannot change its frames, or free their code.
 *
 * A thread state belongs to the thread on whose stack its frames are anchored. Unlike a thread id,
 * that holds in every version, in any pid namespace, after a fork, and for subinterpreters.
 */
#pragma once

#include "frames.h"
#include "pythons.h"

#include "libsample/base/input.h"

struct python_thread {
    uint64_t state;     /* its thread state at the last read, or 0 */
    address_vec blocks; /* that the last read needed */
};

struct anchored_state {
    uint64_t anchor, state;
};

/* For one thread of ours. Zero-initialize, and set `pythons`. */
struct python_reader {
    struct pythons *pythons;
    bool reads_gil;
    struct remote_memory memory;
    struct python_frames frames;
    KEYED(struct python_thread) threads;
    VEC(struct anchored_state) seen;  /* by the last search, which so serves a whole thread pool */
    VEC(struct anchored_state) found; /* those of the sampled thread, innermost first */
    byte_vec interpreted;             /* which the event borrows */
};

/* Adds the frames to a sample that has its registers and stack copy, and any wait target. */
MUST_USE sp_error *python_read(struct python_reader *reader, struct event *sample);
void python_reader_free(struct python_reader *reader);
