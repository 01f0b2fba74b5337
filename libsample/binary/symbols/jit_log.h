/* The functions that a JIT compiler has loaded, and when. Later code may reuse an address. */
#pragma once

#include "jit_lines.h"
#include "ranges.h"
#include "source_frame.h"

struct jit_function {
    uint64_t time;    /* of its load; for a perf map, the earliest that it can have been */
    uint64_t seen_at; /* for a perf map, the latest */
    const char *name;
    uint32_t first_line, line_count;
};

/* All zeros is empty. */
struct jit_log {
    range_vec ranges; /* value: an index into `functions` */
    size_t sorted_count;
    VEC(struct jit_function) functions; /* in the order of loading */
    jit_line_vec lines;
    struct interner strings;
};

struct jit_match {
    struct source_frame frame;
    uint64_t start, end, time, seen_at;
    uint64_t until; /* the time of the next load at the address, or UINT64_MAX */
    bool is_reused; /* another function was loaded at the address earlier, or at the same time */
};

void jit_log_free(struct jit_log *log);
/* The function's name and lines must already be in the log. */
MUST_USE sp_error *jit_log_add(struct jit_log *log, uint64_t start, uint64_t size,
                               struct jit_function function);
/* Drops the code that later loads have overwritten. Names that were found before become invalid. */
MUST_USE sp_error *jit_log_drop_replaced(struct jit_log *log);
/* Finds the function at an address and time. False if no code was ever loaded there. */
bool jit_log_find(struct jit_log *log, uint64_t address, uint64_t time, struct jit_match *match);
