/* A process's generated code: its instructions, and its names from perf-PID.map or jit-PID.dump. */
#pragma once

#include "libsample/binary/module.h"
#include "libsample/binary/symbols/jitdump.h"
#include "libsample/binary/symbols/perf_map.h"
#include "libsample/trace/events/origin.h"

struct jit {
    const struct origin *origin;
    struct module *module;   /* holds the names that were handed out */
    struct jit *parent;      /* the parent process's, or NULL */
    uint32_t pid, inner_pid; /* `inner_pid` is the pid in the process's own namespace */
    uid_t owner;
    int tmp_fd; /* the process's /tmp, or -1 */
    struct perf_map map;
    uint64_t map_read_at;
    uint64_t inherited_at; /* what the parent loads after this is not the child's */
    bool has_tried_map;
    bool is_used;      /* see images_drop_unused() */
    size_t kept_count; /* of functions, after jit_drop_replaced() */

    char *dump_path; /* NULL unless the process has mapped a jitdump */
    int dump_fd;
    struct jitdump dump;
    bool dump_ends_in_record;
};

MUST_USE sp_error *jit_new(const struct origin *origin, struct module *module, uint32_t pid,
                           struct jit *parent, struct jit **jit);
void jit_free(struct jit *jit);

/* A runtime advertises its jitdump by mapping the file. */
bool is_jitdump_path(const char *path);
MUST_USE sp_error *jit_open_dump(struct jit *jit, const char *path);

/* Reads what the runtime has written since the last refresh. */
MUST_USE sp_error *jit_refresh(struct jit *jit);
/* Reads the perf map if a sample at `time` is later than the last read, which dates its lines. */
MUST_USE sp_error *jit_follow(struct jit *jit, uint64_t time);
/* From when on the jitdump may have other code at the address than at `time`. */
uint64_t jit_dumped_until(struct jit *jit, uint64_t address, uint64_t time);
/* Why names are missing from the jitdump, as the end of a sentence about the file; or NULL. */
const char *jit_dump_problem(const struct jit *jit);
size_t jit_function_count(const struct jit *jit);
/* Whether it is time to drop replaced code. */
bool jit_has_doubled(const struct jit *jit);
/* Forgets the code that later code has overwritten, and all names that were handed out. */
MUST_USE sp_error *jit_drop_replaced(struct jit *jit);

struct jit_name {
    struct source_frame frame; /* its name is NULL if none is known */
    bool is_final;             /* no later refresh can change it */
    bool is_guess;             /* some of the samples may be in other code at the address */
};

/* Names the samples at an address from `time` to `last_time`. */
MUST_USE sp_error *jit_symbolize(struct jit *jit, uint64_t address, uint64_t time,
                                 uint64_t last_time, struct jit_name *name);
/* Copies up to `size` bytes of code into `buffer`. The result is empty if unavailable. */
struct bytes jit_read_code(struct jit *jit, uint64_t address, uint8_t *buffer, size_t size);

/* With -X perf, CPython calls each function through a stub, named "py::FUNCTION:FILE". */
#define PYTHON_STUB "py::"

static inline bool is_python_stub(const char *name)
{
    return starts_with(name, PYTHON_STUB);
}
