#include "senders.h"

#include "libsample/record/os/procfs.h"

/* The kernel's PID_MAX_LIMIT. */
enum { LARGEST_PID = 1 << 22 };

void senders_free(struct senders *senders)
{
    vec_each (sender, &senders->by_pid)
        int_map_free(&sender->outer_ids);
    keyed_free(&senders->by_pid);
    int_map_free(&senders->pid_of_token);
}

static uint64_t forget(struct senders *senders, uint32_t pid)
{
    struct sender *sender = keyed_find(&senders->by_pid, pid);
    if (!sender)
        return 0;
    uint64_t token = sender->token;
    if (token)
        int_map_remove(&senders->pid_of_token, token);
    int_map_free(&sender->outer_ids);
    keyed_remove(&senders->by_pid, sender);
    return token;
}

sp_error *senders_observe(struct senders *senders, const struct event *event, uint64_t *ended)
{
    bool is_fork = event->kind == EVENT_FORK && event->pid == event->tid,
         is_exec = event->kind == EVENT_NAME && event->name.is_exec,
         is_exit =
             event->kind == EVENT_EXIT && !keyed_find(&senders->roster->processes, event->pid);
    *ended = is_fork || is_exec || is_exit ? forget(senders, event->pid) : 0;
    if (!is_fork)
        return NULL;
    struct sender child = {event->pid, .forked_at = event->time};
    const struct sender *parent = keyed_find(&senders->by_pid, event->fork.parent_pid);
    if (parent) {
        child.parent_token = parent->token ?: parent->parent_token;
        child.is_nested = parent->is_nested;
    }
    return keyed_add(&senders->by_pid, event->pid, child);
}

static struct sender *sender_of(struct senders *senders, uint64_t token)
{
    return keyed_find(&senders->by_pid, int_map_get(&senders->pid_of_token, token));
}

static bool holds_token(uint32_t pid, const struct message *message)
{
    uint64_t token = 0;
    read_stack(pid, message->address, (uint8_t *)&token, sizeof token);
    return token == message->token;
}

/* 0 if it cannot be told. */
static uint32_t find_child(struct senders *senders, const struct message *message,
                           const struct start_message *start)
{
    const struct sender *first = NULL;
    size_t count = 0;
    vec_each (child, &senders->by_pid) {
        if (child->token || child->forked_at < start->forked_after)
            continue;
        if (holds_token(child->pid, message))
            return child->pid;
        if (child->parent_token != start->parent_token)
            continue;
        count++;
        first = !first || child->forked_at < first->forked_at ? child : first;
    }
    return count == 1 || (count && start->forked_after) ? first->pid : 0;
}

static bool is_unclaimed(struct senders *senders, uint64_t pid)
{
    const struct sender *sender = keyed_find(&senders->by_pid, pid);
    return keyed_find(&senders->roster->processes, pid) && !(sender && sender->token);
}

sp_error *senders_add(struct senders *senders, const struct message *message,
                      const struct start_message *start)
{
    const struct roster *roster = senders->roster;
    uint64_t pid = 0;
    bool is_nested = false;
    if (message->kind == MESSAGE_EXEC) {
        /* The roster lacks a process that the kernel hides, or whose records were lost. */
        bool may_be_ours =
            keyed_find(&roster->processes, start->pid) || roster->has_hidden || roster->open_gaps;
        pid = may_be_ours && start->pid < LARGEST_PID ? start->pid : 0;
        is_nested = message->tid != pid;
    } else {
        const struct sender *child = keyed_find(&senders->by_pid, message->tid);
        bool is_plain = start->forked_after && !(child && child->is_nested) &&
                        is_unclaimed(senders, message->tid);
        pid = is_plain ? message->tid : find_child(senders, message, start);
        is_nested = !is_plain;
    }
    if (!pid || !message->token || sender_of(senders, message->token))
        return NULL;
    forget(senders, (uint32_t)pid);
    TRY(keyed_add(&senders->by_pid, pid,
                  (struct sender){(uint32_t)pid, .token = message->token, .is_nested = is_nested}));
    return int_map_put(&senders->pid_of_token, message->token, pid);
}

/* The last of the ids in its line "NSpid". */
static uint64_t innermost_id(uint32_t pid, uint32_t tid)
{
    char status[8192];
    char *line =
        task_read(pid, tid, "status", status, sizeof status) ? strstr(status, "\nNSpid:") : NULL;
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return strtoull(strrchr(line, '\t') ?: "", NULL, 10);
}

static sp_error *find_outer_id(struct senders *senders, struct sender *sender, uint64_t inner,
                               uint64_t *outer)
{
    *outer = int_map_get(&sender->outer_ids, inner);
    if (*outer != NO_ID)
        return NULL;
    *outer = sender->pid;
    vec_each (thread, &senders->roster->threads)
        if (thread->pid == sender->pid && innermost_id(thread->pid, thread->tid) == inner)
            *outer = thread->tid;
    return int_map_put(&sender->outer_ids, inner, *outer);
}

sp_error *senders_identify(struct senders *senders, const struct message *message,
                           struct event *event)
{
    struct sender *sender = sender_of(senders, message->token);
    uint64_t tid = message->tid;
    if (!sender)
        return NULL;
    if (sender->is_nested)
        TRY(find_outer_id(senders, sender, message->tid, &tid));
    const struct listed_thread *thread = keyed_find(&senders->roster->threads, tid);
    event->pid = sender->pid;
    event->tid = thread && thread->pid == sender->pid ? thread->tid : sender->pid;
    return NULL;
}
