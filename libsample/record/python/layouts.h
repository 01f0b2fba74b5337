/*
 * Where each version of CPython keeps what a read needs, in its 64-bit builds with a GIL.
 * tests/peers/test_python.py compares every number here with that version's headers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { OLDEST_PYTHON = 10, NEWEST_PYTHON = 15 }; /* minor versions */

/* The same in every version. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16,
    TYPE_BASIC_SIZE = 32,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    THREAD_PREVIOUS = 0,
    THREAD_NEXT = 8,
    THREAD_INTERPRETER = 16,
    GIL_HOLDER = 8,
    GIL_IS_LOCKED = 16,
    GIL_FIRST_CONDITION = 32, /* two condition variables follow, each with its mutex */
};

/* Only in 3.10's frames. The depth is negative while the evaluator has the frame. */
enum { FRAME_STACK_DEPTH = 80, FRAME_GENERATOR = 88 };

/* From 3.12, each call of the evaluator links in an entry frame, which is on the native stack. */
enum { OWNED_BY_GENERATOR = 1, FIRST_OWNER_OF_ENTRY = 3 };

/* From 3.13, _PyRuntime starts with offsets for debuggers. Those into the large structs replace the
 * table's, since a patch release may move them. */
enum { PUBLISHED_FIRST_INTERPRETER = 40, PUBLISHED_NEXT = 64, PUBLISHED_FIRST_THREAD = 72 };

struct python_layout {
    uint32_t minor;
    struct {
        uint32_t first_interpreter, gil; /* 0 if each interpreter points to its GIL */
    } runtime;
    struct {
        uint32_t next, first_thread, gil;
    } interpreter;
    struct {
        uint32_t frame, cframe; /* 0 if absent */
    } thread;
    /* Up to 3.12, each call of the evaluator has one of these on the native stack. */
    struct {
        uint32_t frame, previous;
    } cframe;
    struct {
        uint32_t previous, code, instruction, owner;
    } frame;
    struct {
        uint32_t name, file, first_line, line_table, first_traceable;
        uint32_t size; /* from 3.11, its instructions follow */
    } code;
    struct {
        uint32_t ascii_data, data;
    } string;
};

/* NULL for an unknown version. */
const struct python_layout *python_layout_of(uint32_t minor);
