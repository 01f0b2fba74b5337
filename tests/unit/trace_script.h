/*
 * Feeds a trace a few events, written as text, on a host whose files are in a temporary folder.
 *
 * Commas or newlines separate the statements. Each is "TIME WHO VERB [OPERAND] [NAME[=VALUE]...]":
 * WHO is PID or PID/TID, and all times are in milliseconds. Statements are applied in the order of
 * their times, so a script can be written thread by thread.
 *
 *   exec NAME                 also maps /bin/prog and the libraries
 *   rename NAME [unmaps]      command TEXT    fork PARENT [runs]    existing    exit
 *   map PATH start= size= [offset=] [inode=] [id=] [function]
 *   sample STACK [weight=] [count=] [state=] [age=] [estimate] [repeated] [missing=CAUSE]
 *   work STACK until=         a sample in the middle of each millisecond
 *   block, preempt, run [cpu=]                  woken, stopped   wake TID [interrupt] [creates]
 *   offcpu STACK [for=KIND] [peer=] [lock=] [timeout=] [deadline=] [sleep] [mutex] ...
 *   wait STACK until= [margin=]    a wait as ptrace reports it, with the settings of `offcpu`
 *   read lock= [holder=] [ownerless] [uncontended]    exit-call [all]    exit-status [killed]
 *   times [cpu=] [runnable=] [cause=] [exited]  unsampled CAUSE amount=
 *   kernel-time amount=
 *   alloc STACK at= bytes= [rate=] [downsampling=]  free at=
 *   counting [hit=] [sample=] [paused]          lost-hits COUNT
 *   enter CALLER sp= [loops]    `b` is called;  return CALLER sp=    its `ret`;  back CALLER sp=
 *   lost COUNT                throttle          gap begins|ends [mappings]
 *   end [cpu=] [continues] ...    without cpu=, the total is that of the samples
 *
 * Rarer settings are named after the fields that they set, in trace_script_events.c.
 * A STACK is "main;a+3;libc:b;kernel:c", root first. A frame may also be an address.
 */
#pragma once

#include "support.h"

#include "libsample/trace/trace.h"
#include "libsample/unwind/stack_copy.h"

#include <limits.h>

#define SCRIPT_START_NS NS_PER_S
#define SCRIPT_KERNEL UINT64_C(0xffffffff81000000)
/* The Unix time at which the monotonic clock was 0, and the mtime of all files. */
enum { SCRIPT_BOOT_S = 2000, SCRIPT_FILES_S = 1000 };
enum { SCRIPT_PROGRAM = 0x400000 };

enum script_options {
    WITH_WALL = 1,
    WITH_PATH = 2 | WITH_WALL,
    WITH_HEAP = 4,
    FROM_FILE = 8, /* the origin is not live */
    LACKS_THREADS = 16,
    WITH_WAITS = 32 | WITH_WALL,
    WITH_CALLS = 64 | WITH_WALL,
};

struct script {
    char root[PATH_MAX];
    struct search_paths paths;
    struct trace *trace;
    uint32_t cpu, wall;
    int64_t now, sampled_ns;
    struct {
        uint32_t tid;
        uint64_t address;
        int count;
    } reads;                  /* of process memory: the latest read, and their number */
    struct stack_copy memory; /* all that can be read of any process */
    sp_profile *profile;      /* NULL if events have come since it was written */
};

#define SCOPED_SCRIPT SCOPED(script_free) struct script

/* The script must not be moved afterwards. */
void script_start(struct script *script, unsigned options);
void script_free(struct script *script);
void script_play(struct script *script, const char *format, ...) PRINTF_LIKE(2);
void script_apply(struct script *script, const struct event *event);
/* Call after "end continues". */
void script_start_over(struct script *script);

/* The real path of one of the host's files. Creates its directories. */
const char *script_path(const struct script *script, const char *path, char real[PATH_MAX]);
void script_write_bytes(const struct script *script, const char *path, struct bytes contents);
void script_write_file(const struct script *script, const char *path, const char *text);
/* Has main, a to f, b.cold, _Znwm, _Znam, runtime.goexit and runtime.main. The caller frees it. */
byte_vec script_binary(void);
uint64_t script_address(const char *frame);

/* The whole profile so far. */
const sp_profile *script_profile(struct script *script);
/* A line "STACK KEY=TEXT... VALUE" for each sum by stack and by the labels in `keys`, sorted. */
const char *script_rows(struct script *script, const char *metric, const char *keys,
                        struct text *rows);
/* The value of a fact or a warning; "" if there is none. */
const char *script_fact(struct script *script, const char *key);

#define expect_rows(script, metric, keys, expected)                                                \
    do {                                                                                           \
        SCOPED_TEXT rows = {0};                                                                    \
        cr_expect(equal(script_rows(script, metric, keys, &rows), expected), "%s is:\n%s", metric, \
                  text_string(&rows));                                                             \
    } while (0)
#define expect_fact(script, key, expected) \
    cr_expect(equal(script_fact(script, key), expected), "%s is %s", key, script_fact(script, key))
