/* What happened in a profiled system, whichever engine or file it is known from. */
#pragma once

#include "libsample/base/vec.h"
#include "libsample/binary/arch/arch.h"
#include "libsample/profile/unseen.h"

#define KERNEL_PID UINT32_MAX
/* The mapping of the kernel's addresses that no other claims. */
#define KERNEL_UNMAPPED "[kernel.unmapped]"

enum event_kind {
    EVENT_NONE,

    /* Of processes: */
    EVENT_FORK, /* a thread or a process starts */
    EVENT_EXIT,
    EVENT_QUIT,        /* it has asked to end; its exit may be told much later */
    EVENT_POST_MORTEM, /* of a main thread, after its exit: whether another thread killed it */
    EVENT_FOUND,       /* a thread that is there already, and whose state is not known */
    EVENT_NAME,
    EVENT_COMMAND, /* `text` is the process's command line */
    EVENT_MAP,

    /* Of a thread's time: */
    EVENT_SAMPLE,
    EVENT_SWITCH,
    EVENT_OFFCPU_SAMPLE, /* the stack of the wait that it is in; its switches tell for how long */
    EVENT_WOKEN,         /* it is still in its wait, but only for want of a CPU */
    EVENT_WAKE,          /* it wakes or starts another */
    EVENT_TIMES,         /* the kernel's totals since its last such event */
    EVENT_LOCK_READING,  /* of a lock that was waited for lately; it is about no thread */

    /* Of a process's heap: */
    EVENT_HEAP_MESSAGE, /* only within the recorder, which makes one of the next three of it */
    EVENT_HEAP_START,   /* from now on, until its next exec, it tells of it */
    EVENT_ALLOCATION,   /* a `sample` with a `block` */
    EVENT_FREE,         /* of a `block.address` */

    /* Of the recording: */
    EVENT_LOST,
    EVENT_THROTTLE,
    EVENT_GAP,    /* records other than samples begin or cease to be missing */
    EVENT_MISSED, /* a source's estimate of what it did not sample, and why */
    EVENT_CLOCK,  /* all that happened so far has been told */
    EVENT_NOTE,   /* a warning; `text` is its code and its message, each with a NUL */
    EVENT_END,
};

enum thread_state {
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_SLEEPING,
    STATE_DISK,
    STATE_UNKNOWN,
    STATE_COUNT
};

enum stack_source {
    STACK_OWN,
    STACK_REPEATED, /* that of the thread's latest sample that had its own */
    STACK_UNSEEN,
};

enum wait_kind {
    WAIT_UNKNOWN,
    WAIT_OUTSIDE, /* for a clock or a device */
    WAIT_FUTEX,
    WAIT_SHARED_FUTEX, /* between processes */
    WAIT_JOIN,
    WAIT_CHILD,
    WAIT_PIPE,
    WAIT_SPIN,
    WAIT_KIND_COUNT
};

/* What a futex is part of, as its system call and the words around it show. */
enum lock_shape { LOCK_NONE, LOCK_MUTEX, LOCK_RWLOCK };

/* What a blocked thread waits for. All zeros knows nothing. */
struct awaited {
    uint64_t lock;      /* its address */
    uint64_t holder_at; /* where the lock keeps its holder's id, if it does */
    int64_t timeout_ns, deadline;
    /* The thread that holds the lock or is joined; the awaited child, or process at a pipe's end.
     */
    uint32_t peer;
    uint8_t kind, lock_shape;
    bool is_sleep;         /* only a signal can end it before its timeout */
    bool may_be_signalled; /* its process handles a signal that timers or other programs send */
};

/* For so long, what was found at the other end of a pipe is taken to be there still. */
#define PIPE_MEMORY_NS (100 * NS_PER_MS)

#define WAKER_INTERRUPT UINT32_MAX

struct wake_event {
    uint32_t tid;
    bool from_interrupt; /* so the event's own thread may only have been in the way */
    bool creates;
};

struct reading_event {
    uint64_t lock;
    int64_t began_at; /* it ended at `time` */
    uint32_t holder;
    bool keeps_owner, is_contended;
};

/* How the stack of a sample or an allocation was captured. `chain` and `stack` hold its bytes. */
struct stack_capture {
    uint8_t source; /* an enum stack_source */
    uint8_t cause;  /* an enum unseen_cause, with STACK_UNSEEN */
    bool in_kernel;
    bool big_endian;   /* of `chain` */
    bool wants_unwind; /* a stack copy was requested, so a stack without one is truncated */
    bool has_registers;
    bool copy_stopped_early; /* the copy is shorter than was requested */
    bool has_one_page;       /* the stack's size is unknown, so only one page was copied */
    uint8_t below_sp;        /* the copy starts this many bytes below the stack pointer */
    uint32_t chain_limit;    /* a chain of this many frames may be truncated; 0 for no limit */
    uint64_t ip;
    struct registers registers;
};

/* The amount of a metric that a sample stands for. */
struct sample_event {
    int64_t count, weight; /* an off-CPU sample's weight is the distance between ticks */
    int64_t age;           /* the sampled interval ended this long before `time` */
    uint64_t counter;      /* perf's id of the counter that took the sample, if requested */
    uint32_t metric;       /* from trace_add_metric() */
    uint32_t cpu;
    uint8_t state;       /* an enum thread_state */
    bool is_estimate;    /* the weight must fit within the threads' EVENT_TIMES */
    bool has_no_time;    /* the timestamp is for ordering only */
    bool in_system_call; /* as seen from user space */
    struct held_lock {
        uint64_t address;
        uint32_t pid; /* in whose memory; 0 for none */
    } held[2];        /* contended locks that the thread held while it was stopped */
};

/* The wait that a sample found its thread in. */
struct wait_event {
    struct awaited awaited;
    uint64_t tick, read_at; /* when an off-CPU sample was due, and began; it ended at `time` */
    uint32_t blur_ns;       /* without switch records: the uncertainty of the wait's ends */
};

/* The heap block that was allocated or freed. */
struct block_event {
    uint64_t address, bytes;
    uint64_t rate;    /* the mean distance between samples; 1 if all are taken */
    uint8_t thinning; /* of the samples at that rate, one in 2^thinning is taken */
};

struct map_event {
    uint64_t start, size, offset;
    uint64_t inode;    /* 0 if unknown */
    char build_id[41]; /* "" if unknown */
    bool is_function;  /* one in the kernel, such as a BPF program; `text` is its name */
};

struct times_event {
    int64_t on_cpu_ns, runnable_ns;
    enum unseen_cause cause; /* if the source was not watching meanwhile */
    bool has_exited;         /* so the rest of the time was not its own */
};

enum gap_kind { GAP_NONE, GAP_IN_MAPPINGS, GAP_IN_SWITCHES };

/* What the kernel counted since the start, or since the last such event. */
struct end_event {
    int64_t total;
    int64_t user_ns;
    int64_t system_ns;     /* its part of a total of CPU time, as sampled at the kernel's tick */
    int64_t uncounted_ns;  /* the part of that total whose split is not known */
    int64_t unclocked_ns;  /* the part during which the sampling clock stood still */
    bool hides_kernel;     /* no sample could be taken there */
    bool goes_on;          /* it ends one profile, and another begins */
    int64_t kernel_events; /* the part of a total of events that happened where no sample can */
    int64_t stolen_ns;     /* the part, estimated, during which a hypervisor had the CPU */
};

struct event {
    enum event_kind kind;
    uint32_t pid, tid;
    uint64_t time;
    /* A path or a name, with its NUL; for a sample, its own labels as KEY NUL VALUE NUL... */
    struct bytes text;
    struct bytes chain; /* 64-bit addresses, innermost first, with perf's context markers */
    struct bytes stack;
    union {
        struct {
            struct stack_capture capture;
            struct sample_event sample;
            union {
                struct wait_event wait;
                struct block_event block;
            };
        };
        struct map_event map;
        struct times_event times;
        struct end_event end;
        struct wake_event wake;
        struct reading_event reading;
        struct {
            bool is_exec;
            bool drops_mappings; /* as exec does; new ones follow */
        } name;
        struct {
            bool is_alert; /* the program was changed, which the user is told at once */
        } note;
        struct {
            bool ends_process;
        } quit;
        struct {
            bool was_killed;
        } post_mortem;
        struct {
            uint32_t parent_pid, parent_tid;
        } fork;
        struct {
            uint32_t cpu;
            bool leaves, preempted;
        } context_switch;
        struct {
            uint64_t count;
            bool repeats_others; /* perf's closing tally of what earlier records told */
        } lost;
        struct {
            enum gap_kind kind;
            bool begins;
        } gap;
        struct {
            enum unseen_cause cause;
            int64_t amount;
        } missed;
    };
};

static inline struct bytes event_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text) + 1};
}

static inline const char *note_code(const struct event *note)
{
    return (const char *)note->text.data;
}

static inline const char *note_message(const struct event *note)
{
    return note_code(note) + strlen(note_code(note)) + 1;
}

/* A copy that owns what it points to; one free() releases it. NULL without memory. */
struct event *event_copy(const struct event *event);
size_t event_size(const struct event *event);

/* Fills a map event from an executable line of /proc/PID/maps, which it borrows. */
bool event_from_maps_line(const char *line, struct event *event);
