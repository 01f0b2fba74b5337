/* A process's generated code: its instructions, and its names from perf-PID.map or jit-PID.dump. */
#pragma once

#include "libsample/binary/module.h"
#include "libsample/binary/symbols/jitdump.h"
#include "libsample/trace/events/origin.h"

struct jit {
    const struct origin *origin;
    struct module *module;   /* holds the symbols of the perf map */
    struct jit *parent;      /* the parent process's, or NULL */
    uint32_t pid, inner_pid; /* `inner_pid` is the pid in the process's own namespace */
    uid_t owner;
    int tmp_fd;             /* the process's /tmp, or -1 */
    struct stat map_status; /* as of the last read */
    size_t map_consumed;    /* its whole lines then */
    uint64_t map_ending;    /* a hash of their last bytes */
    bool has_tried_map;
    bool is_used;      /* see images_drop_unused() */
    size_t kept_count; /* of functions, after jit_drop_replaced() */

    char *dump_path; /* NULL unless the process has mapped a jitdump */
    int dump_fd;
    struct jitdump dump;
};

MUST_USE sp_error *jit_new(const struct origin *origin, struct module *module, uint32_t pid,
                           struct jit *parent, struct jit **jit);
void jit_free(struct jit *jit);

/* A runtime advertises its jitdump by mapping the file. */
bool is_jitdump_path(const char *path);
MUST_USE sp_error *jit_open_dump(struct jit *jit, const char *path);

/* Reads what the runtime has written since the last refresh. */
MUST_USE sp_error *jit_refresh(struct jit *jit);
/* Whether it is time to drop replaced code. */
bool jit_has_doubled(const struct jit *jit);
/* Forgets the code that later code has overwritten, and all names that were handed out. */
MUST_USE sp_error *jit_drop_replaced(struct jit *jit);
/* Replaces `frames`. Sets *is_final if no later refresh can change them. */
MUST_USE sp_error *jit_symbolize(struct jit *jit, uint64_t address, uint64_t time,
                                 source_frame_vec *frames, bool *is_final);
/* Copies up to `size` bytes of code into `buffer`. The result is empty if unavailable. */
struct bytes jit_read_code(struct jit *jit, uint64_t address, uint8_t *buffer, size_t size);

/* With -X perf, CPython calls each function through a stub, named "py::FUNCTION:FILE". */
#define PYTHON_STUB "py::"

static inline bool is_python_stub(const char *name)
{
    return starts_with(name, PYTHON_STUB);
}
