/*
 * The jit-PID.dump that a JIT compiler writes for perf: each piece of code with its name, its lines
 * and the time from which it was there (tools/perf/util/jitdump.h in Linux).
 */
#pragma once

#include "dwarf/debug_info.h"
#include "ranges.h"

#include "libsample/base/hash.h"

struct jit_line {
    uint64_t offset; /* from the start of the code */
    const char *file;
    uint32_t line;
};

struct jit_piece {
    uint64_t time;
    const char *name;
    uint32_t first_line, line_count;
};

/* All zeros is an empty one. */
struct jitdump {
    uint64_t consumed; /* so many bytes of the file have been read */
    uint64_t latest_time;
    const char *problem; /* the end of a sentence about the file, or NULL */

    bool big_endian;
    range_vec ranges; /* value: a position in `pieces` */
    VEC(struct jit_piece) pieces;
    VEC(struct jit_line) lines;
    struct int_map piece_at;
    uint64_t lines_are_for; /* the address of the code that is yet to come */
    uint32_t first_waiting_line;
    struct interner strings;
};

void jitdump_free(struct jitdump *dump);
/* Takes the file's bytes from `consumed` on. A record that is not whole yet is left for later. */
MUST_USE sp_error *jitdump_read(struct jitdump *dump, struct bytes rest);
/* The code that was at an address at some time. False if there was never any. */
bool jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time,
                  struct source_frame *frame);
