/*
 * An incremental reader of perf's jit-PID.dump (tools/perf/util/jitdump.h in Linux), in which a JIT
 * compiler logs each function's address, name, lines and load time.
 */
#pragma once

#include "jit_lines.h"
#include "ranges.h"
#include "source_frame.h"

#include "libsample/base/input.h"

struct jit_function {
    uint64_t time;
    const char *name;
    uint32_t first_line, line_count;
};

/* A zeroed struct is an empty dump. */
struct jitdump {
    uint64_t consumed; /* bytes of the file read so far */
    uint64_t latest_time;
    const char *problem; /* completes a sentence about the file; or NULL */

    bool big_endian;
    range_vec ranges; /* value: an index into `functions` */
    VEC(struct jit_function) functions;
    jit_line_vec lines;
    struct int_map function_at;
    byte_vec pending_lines; /* the latest line record, which precedes the load of its code */
    struct interner strings;
};

void jitdump_free(struct jitdump *dump);
/* `rest` is the file from `consumed` on. An incomplete record is left for the next call. Sort the
 * `ranges` before a lookup. */
MUST_USE sp_error *jitdump_read(struct jitdump *dump, struct bytes rest);
/* Drops the code that later loads have overwritten. Names that were found before become invalid. */
MUST_USE sp_error *jitdump_drop_replaced(struct jitdump *dump);
/* Finds the function at an address and time. False if no code was ever loaded there. */
bool jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time,
                  struct source_frame *frame);
