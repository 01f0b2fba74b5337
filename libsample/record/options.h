/* What to record, and the hooks through which a recording reports to its caller. */
#pragma once

#include "libsample/binary/debug_files.h"
#include "libsample/record/os/command.h"

enum engine_choice { ENGINE_AUTO, ENGINE_PERF, ENGINE_PTRACE };
enum { DEFAULT_RATE = 1000, MAX_RATE = 50000, MAX_STACK_COPY = 65528 };
enum { DEFAULT_HEAP_RATE = 128 << 10, MAX_HEAP_RATE = 1 << 30 };

/* Called on the thread that called record(). Any may be NULL. */
struct record_hooks {
    void *context;
    sp_error *(*started)(void *context);
    /*
     * Takes over the profile so far, or else the samples since the last checkpoint. It returns true
     * if the next may be of that second kind.
     */
    bool (*checkpoint)(void *context, sp_profile *profile, bool is_whole);
    /* With `every_ns`: takes over each profile but the last. */
    sp_error *(*interval)(void *context, sp_profile *profile);
    void (*progress)(void *context, int64_t elapsed_ns, int64_t samples, int64_t lost);
    void (*notice)(void *context, const char *message);
    /* Being recorded has changed what the program does. The profile gets that as a warning. */
    void (*alert)(void *context, const char *code, const char *message);
    /* Alone of these, on any thread. A request to stop skips the download, and all later ones. */
    void (*download)(void *context, const struct download *download, bool is_recording);
};

struct record_options {
    char *const *command;  /* with `pids` or `whole_machine`, it only sets how long to record */
    bool silence_command;  /* its standard output is dropped */
    bool whole_commands;   /* store command lines without masking them */
    id_vec pids;           /* running processes to attach to */
    bool with_descendants; /* those that they have already; later ones are always followed */
    bool whole_machine;
    int64_t duration_ns; /* 0 for no limit */
    int64_t delay_ns;    /* what comes before this is left out; the duration counts from then */
    int64_t every_ns;    /* 0 for one profile */
    uint32_t rate;
    uint32_t stack_size; /* 0 to suit the rate */
    bool wall;
    bool heap;          /* of a command alone */
    uint64_t heap_rate; /* 0 for the usual, which starts lower */
    const char *event;  /* NULL for CPU time */
    enum engine_choice engine;
    const struct search_paths *paths;
    const struct inheritance *inheritance;
    struct record_hooks hooks;
    void (*before_free)(void); /* called before the recording frees its memory; may be NULL */
};
