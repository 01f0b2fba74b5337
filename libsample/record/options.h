/* What to record, and the hooks through which a recording reports to its caller. */
#pragma once

#include "libsample/binary/elf/debug_files.h"
#include "libsample/record/os/command.h"

enum engine_choice { ENGINE_AUTO, ENGINE_PERF, ENGINE_PTRACE };
enum { DEFAULT_RATE = 1000, MAX_RATE = 50000, MAX_STACK_COPY = 65528 };
enum { COSTLY_RATE = 10000 }; /* above this, the interrupts slow a program badly */
enum { DEFAULT_HEAP_RATE = 128 << 10, MAX_HEAP_RATE = 1 << 30 };

/* Called on the thread that called record(). Any may be NULL. */
struct record_hooks {
    void *context;
    sp_error *(*started)(void *context);
    /* Takes ownership of the profile so far or, unless `is_whole`, of the samples since the last
     * checkpoint. Returns true if the next checkpoint may be incremental. */
    bool (*checkpoint)(void *context, sp_profile *profile, bool is_whole);
    /* With `every_ns`: takes ownership of each profile but the last. */
    sp_error *(*interval)(void *context, sp_profile *profile);
    void (*progress)(void *context, int64_t elapsed_ns, int64_t samples, int64_t lost);
    void (*notice)(void *context, const char *message);
    /* Recording has changed the program's behaviour. The profile also stores this as a warning. */
    void (*alert)(void *context, const char *code, const char *message);
    /* May run on any thread. A request to stop skips the download, and all later ones. */
    void (*download)(void *context, const struct download *download, bool is_recording);
};

struct record_options {
    char *const *command;  /* with `pids` or `whole_machine`, only sets the duration */
    bool silence_command;  /* discard its standard output */
    bool whole_commands;   /* store command lines without masking them */
    id_vec pids;           /* running processes to attach to */
    bool with_descendants; /* include existing ones; new ones are always followed */
    bool whole_machine;
    int64_t duration_ns; /* 0 for no limit */
    int64_t delay_ns;    /* skipped at the start; not part of the duration */
    int64_t every_ns;    /* 0 for one profile */
    uint32_t rate;
    uint32_t stack_size; /* 0 to derive it from the rate */
    bool wall;
    bool heap;            /* requires a command */
    uint64_t heap_rate;   /* 0 to grow gradually to DEFAULT_HEAP_RATE */
    const char *event;    /* NULL for CPU time */
    const char *calls;    /* the function whose calls are timed, or NULL; requires `wall` */
    bool wall_is_implied; /* by `calls`, so reports start with CPU time */
    bool ignores_python;  /* its frames are not read */
    enum engine_choice engine;
    bool leaves_kernel_time; /* ENGINE_AUTO adds no tracer to perf */

    const struct search_paths *paths;
    const struct inheritance *inheritance;
    struct record_hooks hooks;
    void (*before_free)(void); /* called before the recording frees its memory; may be NULL */
};
