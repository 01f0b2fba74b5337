/*
 * An incremental reader of perf's jit-PID.dump (tools/perf/util/jitdump.h in Linux), in which a JIT
 * compiler logs each function's address, name, lines and load time.
 */
#pragma once

#include "jit_log.h"

#include "libsample/base/input.h"

/* A zeroed struct is an empty dump. */
struct jitdump {
    uint64_t consumed; /* bytes of the file read so far */
    uint64_t latest_time;
    const char *problem; /* completes a sentence about the file; or NULL */

    bool big_endian;
    struct jit_log log;
    struct int_map function_at;
    byte_vec pending_lines; /* the latest line record, which precedes the load of its code */
};

void jitdump_free(struct jitdump *dump);
/* `rest` is the file from `consumed` on. An incomplete record is left for the next call. */
MUST_USE sp_error *jitdump_read(struct jitdump *dump, struct bytes rest);
/* Like jit_log_drop_replaced(). */
MUST_USE sp_error *jitdump_drop_replaced(struct jitdump *dump);
