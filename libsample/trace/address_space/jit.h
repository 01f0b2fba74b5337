/*
 * One process's generated code: its names, from the perf-PID.map or jit-PID.dump that runtimes
 * write, and its instructions.
 */
#pragma once

#include "libsample/trace/events/origin.h"

#include "libsample/binary/jitdump.h"
#include "libsample/binary/module.h"

struct jit {
    const struct origin *origin;
    struct module *module; /* its symbols are those of the map */
    struct jit *parent;    /* of the process that it was forked from, or NULL */
    uint32_t pid, own_pid; /* the second is as the process sees itself */
    uid_t owner;
    int folder;             /* the process's /tmp, or -1 */
    struct stat map_status; /* when it was last read */
    bool has_sought_map;

    char *dump_path; /* NULL unless the process has announced one */
    int dump_fd;
    struct jitdump dump;
};

MUST_USE sp_error *jit_new(const struct origin *origin, struct module *module, uint32_t pid,
                           struct jit *parent, struct jit **jit);
void jit_free(struct jit *jit);

/* A runtime announces its dump by mapping it. */
bool is_jitdump_path(const char *path);
MUST_USE sp_error *jit_open_dump(struct jit *jit, const char *path);

/* Reads what the runtime has written since the last time. */
MUST_USE sp_error *jit_refresh(struct jit *jit);
/* Replaces `frames`. *is_final is set if no later refresh will change them. */
MUST_USE sp_error *jit_symbolize(struct jit *jit, uint64_t address, uint64_t time,
                                 source_frame_vec *frames, bool *is_final);
/* Copies up to `size` bytes of code into `room`; empty if they are not to be had. */
struct bytes jit_read_code(struct jit *jit, uint64_t address, uint8_t *room, size_t size);
