/*
 * Ties the tokens in messages to the processes that the engine has seen.
 *
 * After an exec the library reads its pid from /proc. A forked child knows only its thread id in
 * its own pid namespace. Mostly that is the recorder's too. If not, the child is the new process
 * that has the token in its memory; or, if it has ended since, the first that its parent started
 * after the moment that it names.
 */
#pragma once

#include "protocol.h"

#include "libsample/record/roster.h"

struct sender {
    uint32_t pid;
    uint64_t token; /* 0 while it is a forked child that has not announced itself */
    uint64_t parent_token, forked_at; /* until then; the first is of its nearest known ancestor */
    bool is_nested;                   /* in a pid namespace of its own */
    struct int_map outer_ids;         /* then, of its threads, by their ids in there */
};

/* All zeros, with `roster` set, is an empty set. */
struct senders {
    const struct roster *roster;
    KEYED(struct sender) by_pid;
    struct int_map pid_of_token;
};

void senders_free(struct senders *senders);
/* Takes each event, after the roster. *ended is the token that it puts an end to, or 0. */
MUST_USE sp_error *senders_observe(struct senders *senders, const struct event *event,
                                   uint64_t *ended);
/* For a MESSAGE_EXEC or MESSAGE_FORK. The token stays unknown if no process fits. */
MUST_USE sp_error *senders_add(struct senders *senders, const struct message *message,
                               const struct start_message *start);
/* Sets the event's pid and tid, or leaves them 0. The main thread stands for an unknown one. */
MUST_USE sp_error *senders_identify(struct senders *senders, const struct message *message,
                                    struct event *event);
