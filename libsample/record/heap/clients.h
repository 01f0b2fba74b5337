/*
 * Maps the tokens in messages to the processes (clients) that the engine has reported.
 *
 * After an exec, the library reads its pid from /proc. A forked child has only its thread id in its
 * own pid namespace, which is usually also the recorder's. Otherwise the child is the new process
 * whose memory contains the token or, if it has exited, its parent's first child after
 * `forked_after`.
 */
#pragma once

#include "protocol.h"

#include "libsample/record/task_table.h"

struct client {
    uint32_t pid;
    uint64_t token;                   /* 0 for a forked child that has not registered yet */
    uint64_t parent_token, forked_at; /* until it registers: its nearest known ancestor's token */
    bool is_nested;                   /* in its own pid namespace */
    struct int_map outer_ids;         /* if nested: the recorder's tid for each inner tid */
};

/* Set `task_table` and zero the rest. */
struct clients {
    const struct task_table *task_table;
    KEYED(struct client) by_pid;
    struct int_map pid_of_token;
};

void clients_free(struct clients *clients);
/* Call with every event, after the task table. *ended is the token that it invalidates, or 0. */
MUST_USE sp_error *clients_observe(struct clients *clients, const struct event *event,
                                   uint64_t *ended);
/* Registers a MESSAGE_EXEC or MESSAGE_FORK. The token stays unknown if no process matches. */
MUST_USE sp_error *clients_add(struct clients *clients, const struct message *message,
                               const struct start_message *start);
/* Sets the event's pid and tid, or leaves them 0. An unknown thread maps to the main thread. */
MUST_USE sp_error *clients_identify(struct clients *clients, const struct message *message,
                                    struct event *event);
