/*
 * Events: the only input of a trace, whether they come from a live engine or from a file.
 *
 * A source (record/, converters/import/) describes processes, mappings, samples, context switches
 * and heap blocks as `struct event`, and trace_apply() consumes them in time order. An event
 * borrows its `text`, `chain`, `stack` and `interpreted` from the source, so one that must outlive
 * the call is copied with event_copy().
 *
 *   perf_record.h   decodes the kernel's perf records into events
 *   event_queue.h   merges the streams of all CPUs and sources by time
 *   origin.h        describes the machine that the events come from
 *   host.h          is the trace's only access to the system: clock, files and process memory
 *   interpreted.h   describes the frames of an interpreter
 *   label_sets.h    interns the labels of samples
 */
#pragma once

#include "interpreted.h"

#include "libsample/base/vec.h"
#include "libsample/binary/arch/arch.h"
#include "libsample/profile/unsampled_cause.h"

#define KERNEL_PID UINT32_MAX
/* The name of the mapping that covers all otherwise unmapped kernel addresses. */
#define KERNEL_UNMAPPED "[kernel.unmapped]"

enum event_kind {
    EVENT_NONE,

    /* Processes and threads: */
    EVENT_FORK, /* a thread or process starts */
    EVENT_EXIT,
    EVENT_EXIT_CALL,       /* the thread called exit; its EVENT_EXIT may come much later */
    EVENT_EXIT_STATUS,     /* after a main thread's exit: whether another thread killed it */
    EVENT_EXISTING_THREAD, /* a thread that was already running, in an unknown state */
    EVENT_NAME,
    EVENT_COMMAND, /* `text` is the process's command line */
    EVENT_MAP,

    /* Thread time: */
    EVENT_SAMPLE,
    EVENT_SWITCH,
    EVENT_OFFCPU_SAMPLE, /* the stack of the current wait; switches give its length */
    EVENT_WOKEN,         /* the thread is runnable, but has not left its wait yet */
    EVENT_STOPPED,       /* the thread's current wait is only a stop for the tracer */
    EVENT_WAKE,          /* the thread wakes or creates another */
    EVENT_TIMES,         /* the kernel's totals since the thread's previous EVENT_TIMES */
    EVENT_LOCK_READING,  /* the state of a recently contended lock; has no thread */

    /* Memory: */
    EVENT_MEMORY,       /* the process's resident size */
    EVENT_HEAP_MESSAGE, /* internal to the recorder, which turns it into one of the next three */
    EVENT_HEAP_START,   /* the process reports allocations from here until its next exec */
    EVENT_ALLOCATION,   /* a `sample` with a `block` */
    EVENT_FREE,         /* uses only `block.address` */

    /* Timed calls: */
    EVENT_COUNTING,   /* of the function named by `text` starts, pauses or resumes */
    EVENT_BREAKPOINT, /* where a call begins, or may end */
    EVENT_LOST_HITS,  /* `lost.count` of those were dropped */
    EVENT_HELD,       /* internal to the recorder: the process waits for its breakpoints */

    /* The recording itself: */
    EVENT_LOST,
    EVENT_THROTTLE,
    EVENT_GAP,         /* the start or end of a loss of records other than samples */
    EVENT_UNSAMPLED,   /* a source's estimate of what it did not sample, with the cause */
    EVENT_KERNEL_TIME, /* `unsampled.amount` more CPU time, which samples from a tracer explain */
    EVENT_CLOCK,       /* all events up to this time have been delivered */
    EVENT_WARNING,     /* `text` is the code and the message, each NUL-terminated */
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
    STACK_CAPTURED,
    STACK_REPEATED, /* the same as the thread's latest captured stack */
    STACK_MISSING,
};

enum wait_kind {
    WAIT_UNKNOWN,
    WAIT_EXTERNAL, /* for a timer or a device */
    WAIT_FUTEX,
    WAIT_SHARED_FUTEX, /* between processes */
    WAIT_JOIN,
    WAIT_CHILD,
    WAIT_PIPE,
    WAIT_SPIN,
    WAIT_KIND_COUNT
};

/* The kind of lock that a futex belongs to, judging by the system call and the adjacent words. */
enum lock_shape { LOCK_NONE, LOCK_MUTEX, LOCK_RWLOCK, LOCK_GIL };

/* What a blocked thread waits for. All zeros means unknown. */
struct wait_target {
    uint64_t lock;           /* the lock's address */
    uint64_t holder_address; /* where the lock stores its holder's tid, or 0 */
    int64_t timeout_ns, deadline;
    /* The lock's holder, the joined thread, the awaited child, or the pipe's other process. */
    uint32_t peer;
    uint8_t kind, lock_shape;
    bool is_sleep;         /* only a signal can end the wait before its timeout */
    bool may_be_signalled; /* the process handles a signal that timers or other programs send */
};

/* How long the process found at the other end of a pipe is assumed to stay there. */
#define PIPE_PEER_TTL_NS (100 * NS_PER_MS)

/* Going to sleep and waking take about this long, which bounds an estimated count of waits. */
#define MIN_WAIT_NS (20 * NS_PER_US)

#define WAKER_INTERRUPT UINT32_MAX

struct wake_event {
    uint32_t tid;
    bool from_interrupt; /* the event's own thread may merely have been interrupted */
    bool creates;
};

struct lock_reading_event {
    uint64_t lock;
    int64_t began_at; /* the reading ended at `time` */
    uint32_t holder;
    bool records_owner, is_contended;
};

/* How the stack of a sample or an allocation was captured. `chain` and `stack` hold its bytes. */
struct stack_capture {
    uint8_t source; /* an enum stack_source */
    uint8_t cause;  /* an enum unsampled_cause, with STACK_MISSING */
    bool in_kernel;
    bool big_endian;   /* of `chain` */
    bool wants_unwind; /* a stack copy was requested, so a stack without one is truncated */
    bool has_registers;
    bool copy_stopped_early; /* the copy is shorter than was requested */
    bool has_one_page;       /* the stack's size is unknown, so only one page was copied */
    bool was_read_promptly;  /* internal to the recorder */
    uint8_t interpreter;     /* an enum interpreter_state */
    uint8_t below_sp;        /* the copy starts this many bytes below the stack pointer */
    uint32_t chain_limit;    /* a chain of this many frames may be truncated; 0 for no limit */
    uint64_t ip;
    struct registers registers;
};

/* The amount of a metric that a sample represents. */
struct sample_event {
    int64_t count, weight; /* an off-CPU sample's weight is the sampling period */
    int64_t age;           /* the sampled interval ended this long before `time` */
    uint64_t counter;      /* perf's id of the counter that took the sample, if requested */
    uint32_t metric;       /* from trace_add_metric() */
    uint32_t cpu;
    uint8_t state;       /* an enum thread_state */
    bool is_estimate;    /* the weight must fit within the threads' EVENT_TIMES */
    bool has_no_time;    /* the timestamp is for ordering only */
    bool in_system_call; /* or in a page fault, as seen from user space */
    bool is_from_tracer; /* beside perf; on a CPU, the weight must fit EVENT_KERNEL_TIME */
    bool
        may_be_in_user_space; /* it looks like a page fault, but the instruction may just be long */
    struct held_lock {
        uint64_t address;
        uint32_t pid; /* the process that contains the lock; 0 for no lock */
    } held[2];        /* contended locks that the thread held while it was stopped */
};

/* The wait that a sample found its thread in. */
struct wait_event {
    struct wait_target wait_target;
    uint64_t tick, read_at; /* when an off-CPU sample was due, and began; it ended at `time` */
    uint32_t margin_ns;     /* without switch records: the uncertainty of the wait's ends */
    /* The probability that a wait like this is sampled; 0 if it depends on lasting until a tick. */
    float chance;
    float count;    /* without switch records: how many waits the sample stands for */
    bool has_ended; /* it was cut short at `tick`, and the rest is the recorder's delay */
    bool continues; /* it is the thread's previous wait, which the recorder interrupted */
};

/* The heap block that was allocated or freed. */
struct block_event {
    uint64_t address, bytes;
    uint64_t rate;        /* the mean bytes between samples; 1 if every block is sampled */
    uint8_t downsampling; /* of the samples at that rate, one in 2^downsampling is kept */
};

struct call_times {
    int64_t running_ns, runnable_ns, waiting_ns;
};

static inline int64_t own_time(struct call_times times)
{
    return times.running_ns + times.waiting_ns;
}

struct breakpoint_event {
    uint64_t pc, sp;
    uint64_t top; /* the word at `sp` */
    bool is_entry, is_return_instruction;
    bool may_be_loop; /* the function also jumps to its entry */
    bool has_clock;   /* without switch records: the thread's times so far, less the tracer's */
    struct call_times clock;
    int64_t cost_ns; /* with `clock`: the CPU time that the tracer takes out for a hit */
};

/* The CPU time that recording takes from a thread. */
struct call_costs {
    int64_t hit_ns, sample_ns;
};

struct counting_event {
    struct call_costs costs;
    bool is_paused;
};

struct map_event {
    uint64_t start, size, offset;
    uint64_t inode;    /* 0 if unknown */
    char build_id[41]; /* "" if unknown */
    bool is_function;  /* a single kernel function, such as a BPF program, named by `text` */
};

struct times_event {
    int64_t on_cpu_ns, runnable_ns;
    enum unsampled_cause cause; /* set if the source was not sampling during this time */
    bool has_exited;            /* the rest of the interval is after the thread's exit */
};

enum gap_kind { GAP_NONE, GAP_IN_MAPPINGS, GAP_IN_SWITCHES };

/* The kernel's counts since the start of the recording, or since the previous EVENT_END. */
struct end_event {
    int64_t total;
    int64_t user_ns;
    int64_t system_ns;     /* the kernel's share of CPU time, by tick-based accounting */
    int64_t unsplit_ns;    /* CPU time whose user/system split is unknown */
    int64_t unclocked_ns;  /* CPU time during which the sampling clock was stopped */
    bool hides_kernel;     /* the kernel could not be sampled */
    bool continues;        /* another profile follows this one */
    int64_t kernel_events; /* counted events that occurred where sampling is impossible */
    int64_t stolen_ns;     /* estimated CPU time taken by a hypervisor */
    int64_t throttled_ns;  /* by a CPU quota */
};

struct event {
    enum event_kind kind;
    uint32_t pid, tid;
    uint64_t time;
    /* A NUL-terminated path or name; for a sample, its labels as KEY NUL VALUE NUL... */
    struct bytes text;
    struct bytes chain; /* 64-bit addresses, innermost first, with perf's context markers */
    struct bytes stack;
    struct bytes interpreted; /* with INTERPRETER_READ */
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
        struct breakpoint_event breakpoint;
        struct counting_event counting;
        struct times_event times;
        struct end_event end;
        struct wake_event wake;
        struct lock_reading_event reading;
        struct {
            int64_t anonymous, file;
        } memory;
        struct {
            bool is_exec;
            bool drops_mappings; /* as exec does; new mappings follow */
        } name;
        struct {
            bool is_alert; /* the program's behaviour was affected, so report it at once */
        } warning;
        struct {
            bool is_at_loader;
            bool is_last; /* the tracer leaves the process afterwards */
        } held;
        struct {
            bool ends_process;
        } exit_call;
        struct {
            bool was_killed;
        } exit_status;
        struct {
            uint32_t parent_pid, parent_tid;
        } fork;
        struct {
            uint32_t cpu;
            bool leaves, preempted;
        } context_switch;
        struct {
            uint64_t count;
            bool is_final_total; /* perf's final total of the losses already reported */
        } lost;
        struct {
            enum gap_kind kind;
            bool begins;
        } gap;
        struct {
            enum unsampled_cause cause;
            int64_t amount;
        } unsampled;
    };
};

static inline struct bytes event_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text) + 1};
}

static inline const char *warning_event_code(const struct event *note)
{
    return (const char *)note->text.data;
}

static inline const char *warning_event_message(const struct event *note)
{
    return warning_event_code(note) + strlen(warning_event_code(note)) + 1;
}

/* Makes a deep copy in one allocation, which free() releases. NULL if out of memory. */
struct event *event_copy(const struct event *event);
size_t event_size(const struct event *event);

/* Parses an executable line of /proc/PID/maps into a map event, which borrows the line. */
bool event_from_maps_line(const char *line, struct event *event);
