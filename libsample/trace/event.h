/* What happened in a profiled system, whichever engine or file it is known from. */
#pragma once

#include "libsample/base/vec.h"
#include "libsample/binary/arch/arch.h"

#define KERNEL_PID UINT32_MAX

enum event_kind {
    EVENT_NONE,
    EVENT_SAMPLE,
    EVENT_MAP,
    EVENT_NAME,
    EVENT_FORK,
    EVENT_EXIT,
    EVENT_SWITCH,
    EVENT_TOTAL,
    EVENT_LOST,
    EVENT_THROTTLE,
};

enum thread_state { STATE_RUNNING, STATE_RUNNABLE, STATE_SLEEPING, STATE_DISK, STATE_COUNT };

enum stack_source {
    STACK_OWN,
    STACK_LAST_RUNNING, /* that of the thread's latest sample on a CPU */
    STACK_LAST_WAITING,
    STACK_UNSEEN,
};

/* A thread's samples in one account can be scaled to a total that is known exactly. */
enum account { ACCOUNT_CPU, ACCOUNT_BLOCKED, ACCOUNT_NONE };

struct sample_event {
    int64_t count, weight;
    uint32_t metric; /* the profile's column that `weight` belongs in */
    uint8_t state, source, account;
    bool in_kernel;
    bool big_endian;   /* of `chain` */
    bool wants_unwind; /* a stack copy was asked for, so a stack without one is cut */
    bool has_registers;
    bool copy_stopped_early; /* it is shorter than was asked for */
    uint32_t chain_limit;    /* a chain of this many frames may be cut; 0 for no limit */
    uint64_t ip;
    struct registers registers;
};

struct map_event {
    uint64_t start, size, offset;
    uint64_t inode;    /* 0 if unknown */
    char build_id[41]; /* "" if unknown */
};

struct event {
    enum event_kind kind;
    uint32_t pid, tid;
    uint64_t time;
    struct bytes text;  /* a path or a thread's name, with its NUL */
    struct bytes chain; /* 64-bit addresses, innermost first, with perf's context markers */
    struct bytes stack;
    union {
        struct sample_event sample;
        struct map_event map;
        struct {
            bool drops_mappings; /* as exec does */
        } name;
        struct {
            uint32_t parent_pid, parent_tid;
        } fork;
        struct {
            bool leaves, preempted;
        } context_switch;
        struct {
            enum account account;
            int64_t value;
        } total;
        struct {
            uint64_t count;
            bool repeats_others; /* perf's closing tally of what earlier records told */
        } lost;
    };
};

static inline struct bytes event_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text) + 1};
}

/* A copy that owns what it points to; one free() releases it. NULL without memory. */
struct event *event_copy(const struct event *event);
size_t event_size(const struct event *event);

struct queued_event {
    uint64_t time, arrival;
    struct event *event;
};

/* Each CPU's events arrive apart; this hands them out in time order. All zeros is empty. */
struct event_queue {
    VEC(struct queued_event) heap;
    uint64_t arrivals;
    size_t bytes;
};

MUST_USE sp_error *event_queue_push(struct event_queue *queue, const struct event *event);
/* The earliest event, for the caller to free, unless it is later than `until`. */
struct event *event_queue_pop(struct event_queue *queue, uint64_t until);
void event_queue_free(struct event_queue *queue);

/* Fills a map event from an executable line of /proc/PID/maps, which it borrows. */
bool event_from_maps_line(const char *line, struct event *event);
