/*
 * The frames that an interpreter keeps for a thread, as an event carries them in `interpreted`.
 * This is all that a trace knows of interpreters.
 *
 * The bytes are a header, the frames from the innermost outwards, and NUL-terminated strings.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Why a sample of an interpreter's thread has its frames or not. */
enum interpreter_state {
    INTERPRETER_ABSENT, /* the thread was running no interpreted code */
    INTERPRETER_READ,
    INTERPRETER_LATE,         /* the thread may have moved on before the read */
    INTERPRETER_INCONSISTENT, /* the interpreter was changing its frames */
    INTERPRETER_DENIED,       /* its memory may not be read */
};

struct interpreted_header {
    uint64_t evaluator;  /* the address of the native function that runs interpreted code */
    int64_t loaded_from; /* Unix nanoseconds; no source file was loaded before this */
    uint32_t frame_count;
    bool is_truncated;
};

struct interpreted_frame {
    /* An address within the native frame that runs this one. It never decreases outwards. */
    uint64_t anchor;
    uint32_t name, file; /* offsets into the strings */
    uint32_t line, start_line;
};
