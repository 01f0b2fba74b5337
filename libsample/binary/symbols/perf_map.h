/*
 * An incremental reader of perf-PID.map, in which a JIT compiler lists "START SIZE NAME".
 *
 * The lines have no times, but a line that one read found and the read before did not was written
 * between the two. It gets the earlier time: new code runs at once, whereas the code that it
 * replaces had stopped running before it was collected.
 *
 * A JVM instead writes the whole file anew, as a snapshot. Each stands for the time since the last.
 */
#pragma once

#include "jit_log.h"

#include "libsample/base/keyed.h"

#include <sys/stat.h>

/* All zeros is empty. */
struct perf_map {
    struct jit_log log;
    struct stat status;        /* as of the last read */
    size_t consumed;           /* the bytes of its whole lines */
    uint64_t ending;           /* a hash of the last of those */
    uint64_t complete_at;      /* any line after them was written later than this */
    uint64_t snapshot_at;      /* when it was last read from its start */
    KEYED(uint64_t) last_load; /* by page of code */
};

void perf_map_free(struct perf_map *map);
/* Reads what is new in the file, as of `now`, which is 0 if the process has long ended. */
MUST_USE sp_error *perf_map_read(struct perf_map *map, int fd, uint64_t now);
/* Whether code may have been loaded at the address after `since`, and up to `until`. */
bool perf_map_changed(const struct perf_map *map, uint64_t address, uint64_t since, uint64_t until);
/* Like jit_log_drop_replaced(). It also forgets the changes. */
MUST_USE sp_error *perf_map_drop_replaced(struct perf_map *map);
