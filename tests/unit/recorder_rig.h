/* A session without threads, and idle processes, for testing the recorder's modules. */
#pragma once

#include "support.h"

#include "libsample/record/session/session.h"
#include "libsample/record/task_table.h"

/* Above any id that the kernel assigns. */
enum { ABSENT_ID = 5000000 };

struct rig {
    struct record_options options;
    struct search_paths paths;
    struct session session;
    struct task_table task_table;
    struct recorder *recorder; /* the session's */
    event_vec posted;
};

#define SCOPED_RIG SCOPED(rig_free) struct rig

void rig_init(struct rig *rig);
/* Adds a trace with the metric `cpu`. */
void rig_add_trace(struct rig *rig);
void rig_free(struct rig *rig);
/* Adds a thread to the task table. */
void rig_follow(struct rig *rig, uint32_t pid, uint32_t tid);
/* Replaces `posted` with the recorder's queued events. Returns their count. */
size_t rig_take_posted(struct rig *rig);
/* The only event of this kind in `posted`. */
const struct event *rig_only(const struct rig *rig, enum event_kind kind);
size_t rig_count(const struct rig *rig, enum event_kind kind);
/* "" if the recorder has no such note. */
const char *rig_note(const struct rig *rig, const char *code);

/* A child named "idler" that is blocked in nanosleep() for IDLE_SECONDS. It ends with the test. */
enum { IDLE_SECONDS = 1000 };
uint32_t start_idler(void);
/* The same, with an idle child of its own, which the test adopts if the parent ends first. */
uint32_t start_idle_parent(uint32_t *child);
/* Kills a child, and leaves it a zombie. */
void kill_child(uint32_t pid);
/* Kills and reaps a child. */
void end_child(uint32_t pid);
/* Returns once the process is off the CPU in this system call. */
void wait_until_in_call(uint32_t pid, long number);
